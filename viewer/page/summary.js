// The header, the findings and the totals: of the run, and of the window.
import { byId, element, operatorColor, regionColor, swatch, table } from "./dom.js";
import { bytesText, counted, countText, durationText, percentText, periodText } from "./format.js";

const TABLE_ROWS = 10;

/** @param {Summary} summary @param {boolean} isLive @returns {[string, string][]} */
function chipsOf({ exit_code: code, signal, rank, host, start_unix_ns: start }, isLive) {
  const date = new Date(Number(start) / 1e6);
  /** @type {[unknown, string, string][]} */
  const chips = [
    [isLive, "● live", ".good"],
    [signal !== null, `signal ${signal}`, ".bad"],
    [signal === null && code !== null, `exit ${code}`, code ? ".bad" : ".good"],
    [rank !== null, `rank ${rank}`, ""],
    [host, host, ""],
    [date.getFullYear() > 1980, date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }), ""],
  ];
  return chips.filter(([applies]) => applies).map(([, text, style]) => [text, style]);
}

/** @param {Summary | null} summary @param {string} name @param {boolean} isLive */
export function showHeader(summary, name, isLive) {
  const title = summary?.command?.join(" ")
    ?? (summary?.mode === "system" ? "the machine" : summary?.processes?.[0]?.name ?? name);

  byId("title").textContent = byId("title").title = title;
  document.title = title ? `${title} – mssample` : "mssample";
  byId("chips").replaceChildren(...(summary ? chipsOf(summary, isLive) : [])
    .map(([text, style]) => element(`span.chip${style}`, text)));
}

/** @param {Totals} totals */
function tiles({ wall_s: wall, cpu, memory, limits, system, io, gpu, regions = [], step_totals: steps }) {
  const cores = (/** @type {Figure} */ seconds) => countText(wall && seconds !== null ? seconds / wall : null);
  const isMachine = cpu.total_s === null;
  const [longest] = isMachine ? [...regions].sort((a, b) => (b.max_s ?? 0) - (a.max_s ?? 0)) : [];
  /** @type {[unknown, string, string, string][]} */
  const all = [
    [wall, "Wall time", durationText(wall), ""],
    [cpu.total_s, "CPU", durationText(cpu.total_s), `${cores(cpu.total_s)}${limits?.cpus ? ` of ${limits.cpus}` : ""} cores`],
    [cpu.wait_s, "Queued", durationText(cpu.wait_s), "runnable, with no CPU"],
    [memory.peak_bytes, "Peak memory", bytesText(memory.peak_bytes), limits?.memory_bytes ? `of ${bytesText(limits.memory_bytes)}` : ""],
    [gpu?.utilization_percent, "GPU", percentText(gpu?.utilization_percent), `peak ${bytesText(gpu?.peak_bytes)}`],
    [io?.read_bytes, "Read", bytesText(io?.read_bytes), "from storage"],
    [io?.write_bytes, "Written", bytesText(io?.write_bytes), "as pages dirtied"],
    [isMachine ? system?.cpu_percent : null, "Machine's CPU", percentText(system?.cpu_percent), "on average"],
    [isMachine ? system?.peak_memory_bytes : null, "Machine's memory", bytesText(system?.peak_memory_bytes), "at its peak"],
    [longest, "Spans", countText(regions.reduce((sum, { count }) => sum + count, 0)), ""],
    [longest, "Longest span", durationText(longest?.max_s), longest?.name],
    [steps, "Steps", countText(steps?.count), `median ${durationText(steps?.p50_s)}`],
  ];
  return element("div.tiles", ...all.filter(([figure]) => figure != null).map(([, name, value, detail]) =>
    element("div.tile.card", element("span.soft", name), element("b", value), element("small.soft", detail))));
}

/** @param {Finding} finding */
function findingCard({ headline, advice }) {
  return element("div.finding.card", element("h2", headline), element("p.soft", advice));
}

/** @param {Summary | null} summary */
export function showOverview(summary) {
  if (!summary) return byId("overview").replaceChildren();
  const cards = (summary.findings ?? []).map(findingCard);

  if (cards.length === 0 && summary.cpu.total_s !== null) {
    cards.push(element("div.finding.card.none", element("h2", summary.verdict ?? ""),
      element("p.soft", "No findings: nothing stands out as holding this run back.")));
  }
  for (const { name } of summary.operators.slice(0, TABLE_ROWS)) operatorColor(name);
  for (const { name } of summary.regions?.slice(0, TABLE_ROWS) ?? []) regionColor(name);
  byId("overview").replaceChildren(element("div.findings", ...cards), tiles(summary),
    ...summary.notes.map((note) => element("p.note", note)));
}

/** What the run lost, as a phrase, or "". @param {Summary} summary */
export function lossesText(summary) {
  // A recording keeps what the rings evict, and a timeline says for itself what it lacks.
  return Object.entries({ ...summary.losses, evicted_samples: 0, damaged_chunks: 0, dropped_events: summary.events?.dropped })
    .filter(([, count]) => count)
    .map(([name, count]) => `${name.replaceAll("_", " ")}: ${countText(count)}`)
    .join(", ");
}

/**
 * @template {{name: string}} Row
 * @param {string[]} header @param {Row[] | undefined} rows @param {string} filter
 * @param {(row: Row) => (Node | string)[]} cellsOf
 */
function topRows(header, rows, filter, cellsOf) {
  const kept = (rows ?? []).filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()));
  const more = kept.length > TABLE_ROWS ? [element("p.soft", `and ${counted(kept.length - TABLE_ROWS, "more row")}`)] : [];
  return kept.length ? [table(header, kept.slice(0, TABLE_ROWS).map(cellsOf)), ...more] : [];
}

/** @param {Totals} totals @param {string} filter */
function windowTables(totals, filter) {
  const named = (/** @type {string} */ name, /** @type {string} */ color) => element("span", swatch(color), name);
  const columns = totals.is_estimate ? 2 : 4;
  return [
    ...topRows(["Operators", "CPU", "run", "queued"].slice(0, columns), totals.operators, filter, (row) => [
      named(row.name, operatorColor(row.name)), durationText(row.cpu_s), percentText(row.run_percent), percentText(row.queued_percent),
    ].slice(0, columns)),
    ...topRows(["Regions", "count", "time", "longest"], totals.regions, filter, (row) =>
      [named(row.name, regionColor(row.name)), countText(row.count), durationText(row.wall_s), durationText(row.max_s)]),
    ...topRows(["Processes", "pid", "CPU", "peak RSS"], totals.processes?.filter((row) => row.cpu_s !== null), filter, (row) =>
      [row.name, String(row.pid ?? ""), durationText(row.cpu_s), bytesText(row.peak_rss_bytes)]),
  ];
}

/** @param {Totals | null} totals @param {Period | null} period Null for the whole run. @param {string} filter */
export function showWindow(totals, period, filter) {
  const title = element("h2", period ? periodText(period) : "Whole run");
  const hint = period ? "" : "Drag over the timeline to see a part of it.";

  if (!totals) return byId("window").replaceChildren(title, element("p.soft", "No sample ends in this window. Zoom out for totals."));
  byId("window").replaceChildren(
    title,
    element("p.soft", totals.is_estimate ? "Estimated from the columns in this file." : hint),
    ...period ? [tiles(totals), ...(totals.findings ?? []).map(({ headline }) => element("p.finding", headline))] : [],
    ...windowTables(totals, filter));
}
