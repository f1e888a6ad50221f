// Which rows a user wants. export/timeline/filter.c follows the same rules.

/** The rank that a filter names, or null. @param {string} filter */
export function filteredRank(filter) {
  const [, rank] = /^rank +(\d+)$/.exec(filter.trim()) ?? [];
  return rank === undefined ? null : Number(rank);
}

/** Whether it picks tasks by a number, and so says nothing of names. @param {string} filter */
export function isByNumber(filter) {
  return /^(rank +)?\d+$/.test(filter.trim());
}

/** @param {string} filter @returns {(who: Who) => boolean} */
export function matcher(filter) {
  const text = filter.trim();
  const rank = filteredRank(text);
  const holds = (/** @type {Words | undefined} */ name) => name != null && name.toLowerCase().includes(text.toLowerCase());

  if (rank !== null) return (who) => who.rank === rank;
  if (text.startsWith("operator ")) return (who) => who.operator === text.slice("operator ".length).trim();
  if (isByNumber(text)) return ({ name, operator, ids }) => ids?.includes(Number(text)) || [name, operator].some(holds);
  return ({ name, title, command, operator }) => [name, title, command, operator].some(holds);
}

/** @param {Subject} subject @returns {Who} */
export function whoIs(subject) {
  return { ...subject, ids: subject.scope === "thread" ? [subject.id, subject.parent] : [subject.id] };
}
