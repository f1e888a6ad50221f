// A table that sorts by any column, and opens to its full length.
import { button, element, isOpened, openButton, refresh } from "./dom.js";
import { countText, NO_FIGURE } from "./format.js";

const TABLE_ROWS = 8;

/** By table. @type {Map<string, {title: string, sign: number}>} */
const sortings = new Map();

/** What is unknown comes last. @template Row @param {Row[]} rows @param {Column<Row>} column @param {number} sign */
function sortedBy(rows, column, sign) {
  return [...rows].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return sign * (typeof a === "number" ? a - Number(b) : a.localeCompare(String(b), "en", { numeric: true }));
  });
}

/** The first by each measure, then the second by each, and so on. @template Row @param {Row[]} rows @param {Column<Row>[]} measures */
function inTurns(rows, measures) {
  const orders = measures.map((column) => sortedBy(rows.filter((row) => column.value(row)), column, -1));
  return [...new Set([...rows.flatMap((_, place) => orders.flatMap((order) => order.slice(place, place + 1))), ...rows])];
}

/** @template Row @param {Row} row @param {Column<Row>} column @param {boolean} isWords */
function cellOf(row, { value, text = countText, cell }, isWords) {
  const own = value(row);
  const content = cell?.(row) ?? (typeof own === "number" ? text(own) : own ?? NO_FIGURE);
  const made = element(isWords ? "td.words" : "td", content);
  if (typeof own === "string") made.title = own;
  return made;
}

/** Nothing, if it has no rows. The first column's title is the table's. @template Row @param {Row[]} rows @param {Column<Row>[]} all */
export function dataTable(rows, all) {
  if (rows.length === 0) return [];
  const key = all[0].title;
  const columns = all.filter((column, at) => at === 0 || rows.some((row) => column.value(row)));
  const areWords = columns.map((column) => rows.some((row) => typeof column.value(row) === "string"));
  const sorting = sortings.get(key);
  const chosen = columns.find(({ title }) => title === sorting?.title);
  const ordered = chosen && sorting ? sortedBy(rows, chosen, sorting.sign) : inTurns(rows, columns.filter(({ ranks }) => ranks));
  const heads = columns.map((column, at) => {
    const isWords = areWords[at];
    const head = element(isWords ? "th.words" : "th", button("sort", () => {
      sortings.set(key, { title: column.title, sign: column === chosen && sorting ? -sorting.sign : isWords ? 1 : -1 });
      refresh();
    }, column.title));
    if (column === chosen) head.setAttribute("aria-sort", sorting?.sign === 1 ? "ascending" : "descending");
    return head;
  });
  const body = element("tbody");

  for (const row of ordered.slice(0, isOpened(key) ? Infinity : TABLE_ROWS)) {
    body.append(element("tr", ...columns.map((column, at) => cellOf(row, column, areWords[at]))));
  }
  const table = element("section.table", element("div.scroller", element("table", element("thead", element("tr", ...heads)), body)),
    rows.length > TABLE_ROWS ? openButton(key, rows.length) : "");
  table.dataset.table = key;
  return [table];
}
