// The summary's rows, as tables that follow the filter.
import { reportBlocks } from "./answer.js";
import { button, element, fill, isOpened, operatorColor, regionColor, swatch, toggleButton } from "./dom.js";
import { filteredRank, isByNumber, matcher } from "./filter.js";
import { bytesText, durationText, percentText, periodText } from "./format.js";
import { changeView, shownPeriod, state } from "./state.js";
import { dataTable } from "./table.js";

/** @param {string} text @param {string | null} filter @param {string} [color] */
function filterLink(text, filter, color) {
  const parts = [color ? swatch(color) : "", text];
  return filter === null ? element("span", ...parts) : button("name", () => changeView({ filter }, "step"), ...parts);
}

/** @param {OperatorRow} row */
function mostlyOn({ waits }) {
  const [most] = waits ?? [];
  return most && most.percent >= 5 ? `${most.state}${most.on ? `: ${most.on}` : ""}` : null;
}

/** @param {OperatorRow[]} rows @param {WallRow[] | null} wallTime */
function operatorTables(rows, wallTime) {
  const wallOf = (/** @type {OperatorRow} */ { name }) =>
    wallTime?.reduce((sum, row) => sum + (row.operator === name ? row.wall_s : 0), 0);
  return [
    ...dataTable(rows, [
      { title: "Operators", value: (row) => row.name, cell: ({ name }) => filterLink(name, `operator ${name}`, operatorColor(name)) },
      { title: "tasks", value: (row) => row.tasks },
      { title: "threads", value: (row) => row.threads },
      { title: "wall time", value: wallOf, text: durationText, ranks: true },
      { title: "CPU", value: (row) => row.cpu_s, text: durationText, ranks: true },
      { title: "run", value: (row) => row.run_percent, text: percentText },
      { title: "queued", value: (row) => row.queued_percent, text: percentText },
      { title: "asleep", value: (row) => row.asleep_percent, text: percentText },
      { title: "memory", value: (row) => row.peak_bytes, text: bytesText, ranks: true },
      { title: "mostly on", value: mostlyOn },
    ]),
    ...dataTable(rows.flatMap(({ name, roles }) => (roles ?? []).map((role) => ({ ...role, operator: name }))), [
      { title: "Roles", value: (row) => `${row.operator}: ${row.name}` },
      { title: "processes", value: (row) => row.processes },
      { title: "CPU", value: (row) => row.cpu_s, text: durationText, ranks: true },
    ]),
  ];
}

/** @param {(ProcessRow & Report["processes"][0])[]} rows */
function processTable(rows) {
  return dataTable(rows, [
    { title: "Processes", value: (row) => row.command?.join(" ") ?? row.name,
      cell: ({ title, name, pid }) => filterLink(title ?? name, pid === null ? null : String(pid)) },
    { title: "pid", value: (row) => row.pid, text: String },
    { title: "operator", value: (row) => row.operator },
    { title: "rank", value: (row) => row.rank, text: String },
    { title: "began", value: (row) => row.start_s, text: durationText },
    { title: "took", value: ({ start_s: start, end_s: end }) => (start === null || end === null ? null : end - start), text: durationText },
    { title: "wall time", value: (row) => row.wall_time_s, text: durationText, ranks: true },
    { title: "CPU", value: (row) => row.cpu_s, text: durationText, ranks: true },
    { title: "peak RSS", value: (row) => row.peak_rss_bytes, text: bytesText, ranks: true },
    { title: "read", value: (row) => row.read_bytes, text: bytesText },
    { title: "written", value: (row) => row.write_bytes, text: bytesText },
  ]);
}

/** @param {(ThreadRow & Report["threads"][0])[]} rows */
function threadTable(rows) {
  return dataTable(rows, [
    { title: "Threads", value: (row) => row.title ?? row.name,
      cell: ({ title, name, tid }) => filterLink(title ?? name, tid === null ? null : String(tid)) },
    { title: "tid", value: (row) => row.tid, text: String },
    { title: "pid", value: (row) => row.pid, text: String },
    { title: "operator", value: (row) => row.operator },
    { title: "CPU", value: (row) => row.cpu_s, text: durationText, ranks: true },
    { title: "queued", value: (row) => row.wait_s, text: durationText },
  ]);
}

/** @param {RegionRow[]} rows */
function regionTable(rows) {
  return dataTable(rows, [
    { title: "Regions", value: (row) => row.name, cell: ({ name }) => filterLink(name, name, regionColor(name)) },
    { title: "kind", value: (row) => (rows.every(({ kind }) => kind === "region") ? null : row.kind) },
    { title: "count", value: (row) => row.count },
    { title: "time", value: (row) => row.wall_s, text: durationText, ranks: true },
    { title: "CPU", value: (row) => row.cpu_s, text: durationText, ranks: true },
    { title: "median", value: (row) => row.p50_s, text: durationText },
    { title: "longest", value: (row) => row.max_s, text: durationText },
    { title: "peak memory", value: (row) => row.peak_bytes, text: bytesText, ranks: true },
  ]);
}

/**
 * An operator or a region has no number, so the tasks that a number picks bring theirs.
 * @param {Summary} summary @param {Report} report @param {string} filter
 */
function rowTables(summary, report, filter) {
  const matches = matcher(filter);
  const allProcesses = summary.processes.map((row, at) => ({ ...row, ...report.processes[at] }));
  const byPid = new Map(allProcesses.map((row) => [row.pid, { command: row.command?.join(" "), rank: row.rank }]));
  const processes = allProcesses
    .filter((row) => row.cpu_s !== null && matches({ ...row, command: row.command?.join(" "), ids: [row.pid] }));
  const threads = summary.threads.map((row, at) => ({ ...row, ...report.threads[at] }))
    .filter((row) => row.cpu_s !== null && matches({ ...row, ...byPid.get(row.pid), ids: [row.tid, row.pid] }));
  const operators = new Set([...processes, ...threads].map(({ operator }) => operator));
  const isNamed = (/** @type {string} */ name) => isByNumber(filter) || filter.startsWith("operator ") || matches({ name });
  const ofTasks = [...processTable(processes), ...threads.length > processes.length ? threadTable(threads) : []];

  return filteredRank(filter) !== null ? ofTasks : [ // the other tables add up all ranks
    ...operatorTables(summary.operators.filter(({ name }) => operators.has(name) || matches({ name, operator: name })), summary.wall_time),
    ...regionTable(summary.regions.filter(({ name }) => isNamed(name))),
    ...ofTasks,
    ...dataTable(summary.programs.length > 1 ? summary.programs.filter(matches) : [], [
      { title: "Programs", value: (row) => row.name },
      { title: "count", value: (row) => row.count },
      { title: "CPU", value: (row) => row.cpu_s, text: durationText, ranks: true },
    ]),
    ...dataTable((summary.network.peers ?? []).filter(({ peer }) => isNamed(peer ?? "")), [
      { title: "Peers", value: (row) => row.peer ?? "(the rest)" },
      { title: "sent", value: (row) => row.sent_bytes, text: bytesText, ranks: true },
      { title: "received", value: (row) => row.received_bytes, text: bytesText, ranks: true },
      { title: "sent again", value: (row) => row.retransmitted_bytes, text: bytesText },
    ]),
  ];
}

/** A command's own words, behind a button. @param {string} command @param {string} text */
export function printedNodes(command, text) {
  return [toggleButton(command, `What mssample ${command} prints`), isOpened(command) ? element("pre.printed", text) : ""];
}

export function showTables() {
  const { summary, report, estimate, views } = state.shown ?? {};
  const made = views?.answer;
  const filter = state.view.filter.trim();

  fill("tables", [summary, filter, estimate], () => (!summary || !report || !made ? [] : [
    element("h2", `Totals of ${estimate !== undefined || (!made.period && !made.tail) ? "the whole run" : periodText(shownPeriod(made))}`),
    ...reportBlocks(report, true).filter(() => filteredRank(filter) === null).map((block) => element("pre", block)),
    ...rowTables(summary, report, filter),
    ...printedNodes("report", report.text),
  ]));
}
