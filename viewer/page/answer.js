// The answer, for the run or the window: findings, where the time went, totals and report's notes.
import { button, element, fill, isOpened, openButton, stateColor, swatch } from "./dom.js";
import { filteredRank } from "./filter.js";
import { chosenSpots, wallRowsOf } from "./flametree.js";
import { bytesText, codeText, counted, countText, durationText, percentText, periodText } from "./format.js";
import { hangNodes } from "./hang.js";
import { changeView, isBehind, shownPeriod, state } from "./state.js";
import { goTo } from "./target.js";

const WALL_ROWS = 5;
/** The page draws these sections of the report itself, and of the next two, the tables. */
const DRAWN_SECTIONS = ["summary_headline_text", "summary_findings_text", "summary_wall_time_text"];
const TABLED_SECTIONS = ["summary_rows_text", "summary_events_text"];

/**
 * The report's paragraphs that the page doesn't draw itself, as tables or as sentences.
 * @param {Report} report @param {boolean} wantsTables
 */
export function reportBlocks({ sections }, wantsTables) {
  return sections
    .filter(({ name }) => !DRAWN_SECTIONS.includes(name) && !(wantsTables && TABLED_SECTIONS.includes(name)))
    .flatMap(({ text }) => text.split("\n\n").map((block) => block.replace(/^\n|\n$/g, "")))
    .filter((block) => block && /^\S.*\S {2,}\S/.test(block) === wantsTables);
}

/** Each is a figure, which may be unknown, a name, a value and a detail. @param {[unknown, string, string, string][]} all */
function tiles(all) {
  return element("div.tiles", ...all.filter(([figure]) => figure != null).map(([, name, value, detail]) =>
    element("div.tile", element("span.soft", name), element("b", value), element("small.soft", detail))));
}

/**
 * @param {Omit<Estimate, "wall_time" | "wall_s"> & {wall_s: Figure}} totals @param {Summary} summary
 * @returns {[unknown, string, string, string][]}
 */
function mainTiles({ wall_s: wall, cpu_s: cpu, wait_s: wait, peak_bytes: peak }, { limits, memory }) {
  const cores = countText(wall && cpu !== null ? cpu / wall : null);
  const limit = limits.memory_bytes ? `of ${bytesText(limits.memory_bytes)}` : "";
  return [
    [wall, "Wall time", durationText(wall), ""],
    [cpu, "CPU", durationText(cpu), `${cores}${limits.cpus ? ` of ${limits.cpus}` : ""} cores`],
    [wait, "Queued", durationText(wait), "for a CPU"],
    [peak, "Peak memory", bytesText(peak), [memory.peak_source === "estimate" && "an estimate", limit].filter(Boolean).join(", ")],
  ];
}

/** @param {Summary} summary */
function summaryTiles(summary) {
  const { wall_s: wall, cpu, memory, system, io, gpu, regions, step_totals: steps } = summary;
  const [isMachine, used] = [cpu.total_s === null, system.peak_used_bytes];
  const [longest] = isMachine ? [...regions].sort((a, b) => (b.max_s ?? 0) - (a.max_s ?? 0)) : [];

  return tiles([
    ...mainTiles({ wall_s: wall, cpu_s: cpu.total_s, wait_s: cpu.wait_s, peak_bytes: memory.peak_bytes }, summary),
    [gpu.utilization_percent, "GPU", percentText(gpu.utilization_percent), `peak ${bytesText(gpu.peak_bytes)}`],
    [io.read_bytes, "Read", bytesText(io.read_bytes), "from storage"],
    [io.write_bytes, "Written", bytesText(io.write_bytes), "as pages dirtied"],
    [isMachine ? system.cpu_percent : null, "Machine's CPU", percentText(system.cpu_percent), "on average"],
    [isMachine ? used : null, "Its peak memory", bytesText(used), `of ${bytesText(system.memory_bytes)}`],
    [longest, "Spans", countText(regions.reduce((sum, { count }) => sum + count, 0)), ""],
    [longest, "Longest span", durationText(longest?.max_s), longest?.name],
    [steps, "Steps", countText(steps?.count), `median ${durationText(steps?.p50_s)}`],
  ]);
}

/** Of one rank in a launcher's recording. @param {ProcessRow[]} rows */
function rankTiles(rows) {
  const known = (/** @type {(row: ProcessRow) => Figure} */ figure) => rows.map(figure).filter((value) => value !== null);
  const [cpu, wait, read, written] = [known((row) => row.cpu_s), known((row) => row.wait_s), known((row) => row.read_bytes),
    known((row) => row.write_bytes)].map((values) => (values.length ? values.reduce((sum, value) => sum + value) : null));
  const peaks = known((row) => row.peak_rss_bytes);

  return tiles([
    [cpu, "CPU", durationText(cpu), `in ${counted(rows.length, "process")}`],
    [wait, "Queued", durationText(wait), "for a CPU"],
    [peaks[0], "Peak RSS", bytesText(Math.max(...peaks)), rows.length > 1 ? "of the largest" : ""],
    [read, "Read", bytesText(read), "from storage"],
    [written, "Written", bytesText(written), "as pages dirtied"],
  ]);
}

/** @param {{headline: string, advice: string}} finding @param {(() => void) | null} act */
export function findingCard({ headline, advice }, act) {
  const parts = [element("b", headline), element("span.soft", advice)];
  return act ? button("finding", act, ...parts) : element("div.finding", ...parts);
}

/** @param {WallRow} row */
function wallRow(row) {
  const [first] = row.functions ?? [];
  const waiters = row.through.filter((name, at) => name !== row.operator || at < row.through.length - 1);
  const details = [
    row.on,
    first && first.name !== row.operator && `in ${codeText(first)}`,
    waiters.length > 0 && `for ${waiters.join(" › ")}${row.inferred ? ", inferred" : ""}`,
  ].filter(Boolean).join(" · ");

  return button("wall-row", () => goTo(row), element("b", percentText(row.percent)),
    element("span", swatch(stateColor(row.state)), element("b", row.operator ?? ""), ` ${row.state}`),
    element("span.soft", durationText(row.wall_s)), element("small.soft", details));
}

/** @param {WallRow[] | null} rows @param {string} verdict */
function wallTimeNodes(rows, verdict) {
  if (!rows?.length) return verdict ? [element("p.note", verdict)] : [];
  const bar = element("div.wall-bar", ...rows.map((row) => {
    const part = swatch(stateColor(row.state));
    part.style.flexGrow = String(row.percent);
    return part;
  }).filter((_, at) => rows[at].percent >= 0.2));

  return [
    element("h3", "Where the time went"), ...verdict ? [element("p.note", verdict)] : [], bar,
    ...rows.slice(0, isOpened("wall") ? Infinity : WALL_ROWS).map(wallRow),
    ...rows.length > WALL_ROWS ? [openButton("wall", rows.length)] : [],
  ];
}

/** @param {Summary} summary @param {Report} report @param {Flame | undefined} flame */
function summaryNodes(summary, report, flame) {
  const { findings, verdict, notes } = summary;
  const sentences = reportBlocks(report, false).flatMap((block) => block.split("\n"));
  const warnings = notes.filter((note) => !report.text.includes(note));
  const cost = /^sampler: .*$/m.exec(report.text)?.[0];

  return [
    ...findings.map((finding) => findingCard(finding, () => goTo(finding))),
    ...findings.length === 0 && verdict ? [element("p.verdict", verdict)] : [],
    ...hangNodes(report, findings, flame),
    ...wallTimeNodes(summary.wall_time, findings.length ? verdict : ""),
    summaryTiles(summary),
    ...warnings.map((line) => element("p.note.warning", line)),
    ...[...sentences, ...cost ? [cost] : []].map((line) => element("p.note", line)),
  ];
}

/** @param {Shown} shown @param {View} made The view that its answer is of. */
function answerNodes({ summary, report, estimate, flame, run }, made) {
  const isWhole = !made.period && !made.tail;
  const when = isWhole ? (run?.state === "live" || run?.state === "growing" ? "So far" : "Whole run") : periodText(shownPeriod(made));
  const rank = run?.rank === null ? filteredRank(state.view.filter) : null;
  const ofRank = summary?.processes.filter((row) => rank !== null && row.rank === rank) ?? [];
  const heading = (/** @type {string} */ text) => element("div.heading", element("h2", text),
    isWhole ? "" : button("link", () => changeView({ period: null, tail: 0 }, "step"), "Whole run"));
  const noSample = element("p.note", "No sample ends in this window. Zoom out for totals.");

  if (!summary || !report) return [heading(when), noSample];
  const rest = summaryNodes(summary, report, flame);
  if (estimate !== undefined) {
    const own = estimate ? [
      element("p.note", "Estimated from what this copy holds."),
      tiles(mainTiles(estimate, summary)), ...wallTimeNodes(estimate.wall_time, ""),
    ] : [noSample];
    return [heading(when), ...own, element("h2.apart", "Whole run"), ...rest];
  }
  if (ofRank.length === 0) return [heading(when), ...rest];
  const ownTime = flame && !isBehind("flame") ? wallRowsOf(chosenSpots(flame, "wall", `rank ${rank}`)) : null;
  return [
    heading(`Rank ${rank}: ${when}`), ...wallTimeNodes(ownTime?.map((row) => ({ ...row, ranks: [rank] })) ?? null, ""), rankTiles(ofRank),
    element("h2.apart", "All ranks together"), ...rest,
  ];
}

export function showAnswer() {
  const { shown, view } = state;
  const made = shown?.views.answer;

  fill("answer", [shown?.summary, shown?.estimate, made, shown?.flame, filteredRank(view.filter)], () =>
    (shown && made ? answerNodes(shown, made) : [element("p.note", "Reading the totals…")]));
}
