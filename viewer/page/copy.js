// Data from a copy: a file's own, or the one that a live server leaves. It holds the whole run at
// one resolution, and answers here what a server would.
import { isByNumber, matcher, whoIs } from "./filter.js";
import { chosenSpots, wallRowsOf } from "./flametree.js";

/** @param {Lanes} all @param {Period} period @param {number} most @param {(lane: Lane, span: Span) => boolean} keeps @returns {Lanes} */
function narrowedLanes(all, { from, to }, most, keeps) {
  const lanes = all.lanes
    .map((lane) => ({ ...lane, spans: lane.spans.filter((span) => span[1] >= from && span[0] <= to && keeps(lane, span)) }))
    .filter((lane) => lane.spans.length);

  return {
    ...all,
    lanes: lanes.slice(0, most),
    lanes_left_out: all.lanes_left_out + Math.max(0, lanes.length - most),
    spans: lanes.reduce((total, lane) => lane.spans.reduce((sum, [, , , , count]) => sum + count, total), 0),
  };
}

/** @param {Copy} copy @param {View} view @param {Period} period @returns {Timeline} */
function narrowedTimeline({ timeline: whole, summary, report }, view, period) {
  const matches = matcher(view.filter);
  const pids = new Set(summary.processes.filter((row, at) =>
    matches({ ...row, ...report.processes[at], command: row.command?.join(" "), ids: [row.pid] })).map(({ pid }) => pid));
  const keepsSpan = (/** @type {Lane} */ { name, pid, tid }, /** @type {Span} */ span) =>
    pids.has(pid) || matches({ name, ids: [pid, tid] }) || matches({ name: span[6] });
  const all = narrowedLanes(whole, period, view.lanes, keepsSpan);
  const longest = view.spans === "criticality" && whole.longest && narrowedLanes(whole.longest, period, Infinity, keepsSpan);
  const rows = whole.rows.filter((row) => row.metric === view.heat && matches(whoIs(row)));
  const tasks = whole.tasks.filter((task) =>
    view.heat === "activity" && task.end_s >= period.from && task.start_s <= period.to && matches(whoIs(task)));

  return {
    ...whole,
    ...longest ? { ...longest, spans: all.spans } : all,
    commands: narrowedLanes(whole.commands, period, view.lanes, (_, [, , , , , pid, name]) =>
      pids.has(pid) || matches({ name, ids: [pid] })),
    series: whole.series.filter(({ scope, name }) => scope !== "operator" || isByNumber(view.filter) || matches({ name, operator: name })),
    rows: rows.slice(0, view.rows),
    rows_left_out: whole.rows_left_out + Math.max(0, rows.length - view.rows),
    tasks: tasks.slice(0, view.rows),
    tasks_left_out: whole.tasks_left_out + Math.max(0, tasks.length - view.rows),
  };
}

/** A slice counts by the share of it that lies in the period. @param {Flame} flame @param {Period} period @returns {Flame} */
export function narrowedFlame(flame, { from, to }) {
  const edges = flame.edges_s;
  const shareOf = (/** @type {number} */ slice) =>
    Math.max(0, Math.min(to, edges[slice + 1]) - Math.max(from, edges[slice])) / (edges[slice + 1] - edges[slice]) || 0;

  return {
    ...flame,
    edges_s: edges.map((edge) => Math.min(to, Math.max(from, edge))),
    spots: flame.spots.map((spot) =>
      ({ ...spot, times: spot.times.map((each, at) => (at % 2 ? each * shareOf(spot.times[at - 1]) : each)) })),
  };
}

/**
 * A column counts in the window that it ends in.
 * @param {Timeline} whole @param {Flame} flame @param {Period} period @returns {Estimate | null}
 */
function estimated(whole, flame, { from, to }) {
  const edges = whole.edges_s;
  const columns = [...edges.keys()].filter((column) => edges[column + 1] > from && edges[column + 1] <= to);

  /** @param {string} metric @param {(before: number, mean: number, max: number, seconds: number) => number} add */
  function fold(metric, add) {
    const series = whole.series.find((each) => each.scope === "tree" && each.metric === metric);
    /** @type {Figure} */
    let total = null;
    for (const column of series ? columns : []) {
      const at = column - (series?.first ?? 0);
      const mean = series?.mean[at];
      if (mean != null) total = add(total ?? 0, mean, series?.max?.[at] ?? mean, edges[column + 1] - edges[column]);
    }
    return total;
  }
  const [cpu, wait] = ["cpu.total", "cpu.wait"].map((metric) => fold(metric, (sum, mean, _, seconds) => sum + mean / 100 * seconds));

  return columns.length === 0 ? null : {
    wall_s: edges[columns[0] + columns.length] - edges[columns[0]],
    cpu_s: cpu,
    wait_s: wait,
    peak_bytes: fold("memory.needed", (peak, _, max) => Math.max(peak, max)),
    wall_time: wallRowsOf(chosenSpots(flame, "wall", "")),
  };
}

/** @param {Copy} copy @returns {Source} */
export function copySource(copy) {
  const { run, timeline, summary, report } = copy;

  return {
    isCopy: true,
    job: async () => null,
    last: async () => null,
    async view(view, _, parts, { version }) {
      const period = view.period ?? (view.tail ? { from: timeline.last_s - view.tail, to: timeline.last_s } : null);
      const wants = (/** @type {Part} */ part) => version !== "copy" || parts.includes(part);
      const flame = () => (period ? narrowedFlame(copy.flame, period) : copy.flame);
      return {
        version: "copy", listing: "copy", run, error: null, cost_s: 0,
        ...wants("timeline") && { timeline: narrowedTimeline(copy, view, period ?? { from: 0, to: Infinity }) },
        ...wants("answer") && { summary, report, estimate: period ? estimated(timeline, flame(), period) : undefined },
        ...wants("flame") && { flame: flame() },
      };
    },
  };
}
