// A job's ranks together: the findings, the heat map of ranks by time, the matrix and the tables.
import { findingCard } from "./answer.js";
import { drawTickLabels, penFor, showTip } from "./board.js";
import { button, byId, element, fill, isOpened, openButton, themed } from "./dom.js";
import { filteredRank, isByNumber } from "./filter.js";
import { revealMatch } from "./flame.js";
import { bytesText, clamp, counted, durationText, percentText, periodText } from "./format.js";
import { drawRowLabel, makeAxis } from "./frame.js";
import { drawStripe, heatLegend, heatShades } from "./heat.js";
import { changeView, shownJob, state } from "./state.js";
import { dataTable } from "./table.js";
import { printedNodes } from "./tables.js";

/** @typedef {"communication" | "cpu" | "wait"} RankFigure */

/** @type {[RankFigure, string][]} */
const RANK_FIGURES = [["communication", "In communication"], ["cpu", "CPU"], ["wait", "Queued"]];
const MAP_HEIGHT = 256;
const RANK_ROW_MAX = 40;
const LABEL_HEIGHT = 14;
const MAP_AXIS = 22;
const MATRIX_SIDE = 176;
const MATRIX_MARGIN = 34;
const LISTED = 8;

/** @param {HTMLElement} canvas @param {(x: number, y: number) => Tip | null} tipAt */
function offerTips(canvas, tipAt) {
  const isFinger = (/** @type {PointerEvent} */ event) => event.pointerType === "touch";

  canvas.onpointermove = canvas.onpointerdown = (event) =>
    showTip(tipAt(event.offsetX, event.offsetY), { x: event.clientX, y: event.clientY, isFinger: isFinger(event) });
  canvas.onpointerleave = (event) => isFinger(event) || showTip(null, event);
}

/** @param {RankRow} row */
function isOpen(row) {
  return row.run === state.view.run && (row.pid === null || row.rank === filteredRank(state.view.filter));
}

/**
 * A window and a filter carry over only between the ranks of a job.
 * @param {number} run @param {string} [filter] @param {Partial<View>} [more]
 */
export function openRun(run, filter, more) {
  const ranks = shownJob()?.map.ranks ?? [];
  const areRanks = [run, state.view.run].every((place) => ranks.some((row) => row.run === place));
  const fresh = areRanks ? {} : { period: null, tail: 0, search: "" };
  const kept = areRanks && !isByNumber(state.view.filter) ? state.view.filter : "";

  changeView({ run, ...fresh, filter: filter ?? kept, ...state.view.compare === String(run) && { compare: "" }, ...more }, "step");
}

/** @param {number} rank @param {Partial<View>} [more] */
function openRank(rank, more) {
  const row = shownJob()?.map.ranks.find((each) => each.rank === rank);
  if (row?.run != null) openRun(row.run, row.pid === null ? undefined : `rank ${rank}`, more);
}

/** Opens the rank, or else the recording, that is so many further on. @param {number} places */
export function turnRun(places) {
  const ranks = shownJob()?.map.ranks ?? [];
  const [at, run] = [ranks.findIndex(isOpen), state.view.run + places];
  const next = at >= 0 ? ranks[at + places] : ranks.find((row) => row.run === state.view.run);

  if (next) openRank(next.rank);
  else if (state.runs[run]) openRun(run);
}

/** Those that a finding names, unless it names them all. @param {ClusterReport} report */
function oddRanks({ findings, ranks, slow_ranks: slow }) {
  const named = findings.flatMap((finding) => (finding.ranks.length < ranks.length ? finding.ranks : []));
  return new Set([...named, ...slow.map(({ rank }) => rank)]);
}

/** @param {Job} job @param {RankRow} row @param {number} column @returns {Tip} */
function rankTip({ map, report }, row, column) {
  const period = { from: column * map.column_s, to: (column + 1) * map.column_s };
  const host = report.ranks.find(({ rank }) => rank === row.rank)?.host;
  return {
    title: `rank ${row.rank}${host ? ` on ${host}` : ""}`,
    rows: [
      ...column < 0 || column >= map.columns ? [] : [
        { label: "time", value: periodText(period, map.column_s) },
        ...RANK_FIGURES.map(([figure, label]) => ({ label, value: percentText(row[figure]?.[column]) })),
      ],
      { label: "Click for its timeline", value: "" },
    ],
  };
}

/** @param {Job} job @param {RankFigure} figure */
function drawRankMap(job, figure) {
  const { ranks, columns, column_s: columnSeconds } = job.map;
  const canvas = /** @type {HTMLCanvasElement} */ (byId("rank-map"));
  const rowHeight = clamp(Math.floor(MAP_HEIGHT / ranks.length), 1, RANK_ROW_MAX);
  const axis = makeAxis({ from: 0, to: columns * columnSeconds }, canvas.clientWidth);
  const pen = penFor(canvas, axis.left, MAP_AXIS + ranks.length * rowHeight + 4);
  const top = ranks.reduce((most, row) => Math.max(most, ...(row[figure] ?? []).map(Number)), 100);
  const odd = oddRanks(job.report);
  const stride = Math.ceil(LABEL_HEIGHT / rowHeight);
  /** Odd ranks get their labels first, and the others where there is room. @type {Set<number>} */
  const labelled = new Set();
  const shadeOf = heatShades();
  const columnAt = (/** @type {number} */ x) => Math.floor(x / axis.width * columns);
  const rowAt = (/** @type {number} */ y) => ranks[Math.floor((y - MAP_AXIS) / rowHeight)];

  const places = [...ranks.keys()];
  for (const place of [...places.filter((each) => odd.has(ranks[each].rank)), ...places.filter((each) => each % stride === 0)]) {
    if ([...labelled].every((other) => Math.abs(other - place) >= stride)) labelled.add(place);
  }
  canvas.setAttribute("aria-description", [...labelled].map((place) => `rank ${ranks[place].rank}`).join(", "));
  drawTickLabels(pen, axis, MAP_AXIS);
  ranks.forEach((row, place) => {
    const y = MAP_AXIS + place * rowHeight;
    const values = Array.from({ length: axis.width }, (_, x) => row[figure]?.[columnAt(x)]);
    drawStripe(pen, values.map((value) => (value == null ? null : shadeOf(value / top))), y, rowHeight);
    if (labelled.has(place)) {
      const label = { name: `rank ${row.rank}`, id: odd.has(row.rank) ? "stands out" : "", isInner: false };
      drawRowLabel(pen, axis, y + rowHeight / 2 + 1, label);
    }
    pen.fillStyle = themed("danger");
    if (odd.has(row.rank)) pen.fillRect(-5, y + 1, 3, Math.max(2, rowHeight - 1));
    pen.fillStyle = themed("accent");
    if (isOpen(row)) pen.fillRect(3 - axis.left, y + 1, 3, Math.max(2, rowHeight - 1));
  });
  byId("rank-scale").replaceChildren(heatLegend("0", percentText(top)));
  offerTips(canvas, (x, y) => (rowAt(y) ? rankTip(job, rowAt(y), columnAt(x - axis.left)) : null));
  canvas.onclick = ({ offsetY }) => rowAt(offsetY) && openRank(rowAt(offsetY).rank);
}

/** With more ranks than pixels, a cell sums a block of them. @param {Job} job */
function matrixCells({ report: { matrix }, map }) {
  const size = matrix.reduce((most, { from, to }) => Math.max(most, from + 1, to + 1), (map.ranks.at(-1)?.rank ?? 0) + 1);
  const block = Math.ceil(size / (MATRIX_SIDE / 2));
  const side = Math.ceil(size / block);
  /** @type {Map<number, {bytes: number, seconds: number}>} */
  const cells = new Map();

  for (const { from, to, bytes, bytes_per_second: rate } of matrix) {
    const key = Math.floor(from / block) * side + Math.floor(to / block);
    const cell = cells.get(key) ?? { bytes: 0, seconds: 0 };
    cells.set(key, { bytes: cell.bytes + bytes, seconds: cell.seconds + (rate ? bytes / rate : NaN) });
  }
  const nameOf = (/** @type {number} */ place) =>
    (block === 1 ? `rank ${place}` : `ranks ${place * block}–${Math.min(size, (place + 1) * block) - 1}`);
  return { cells, side, size, nameOf };
}

/** @param {Job} job */
function drawMatrix(job) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("matrix"));
  const { cells, side, size, nameOf } = matrixCells(job);
  const [cellSize, top] = [Math.floor(MATRIX_SIDE / side), Math.max(1, ...[...cells.values()].map(({ bytes }) => bytes))];
  const pen = penFor(canvas, MATRIX_MARGIN, LABEL_HEIGHT + MATRIX_SIDE);
  const [shadeOf, gap] = [heatShades(), cellSize > 4 ? 1 : 0];

  for (let key = 0; key < side * side; key++) {
    pen.fillStyle = shadeOf((cells.get(key)?.bytes ?? 0) / top);
    pen.fillRect(key % side * cellSize, LABEL_HEIGHT + Math.floor(key / side) * cellSize, cellSize - gap, cellSize - gap);
  }
  pen.fillStyle = themed("soft");
  for (const place of side <= LISTED ? Array(side).keys() : [0, side - 1]) {
    const [label, middle] = [String(place === side - 1 ? size - 1 : place), (place + 0.5) * cellSize];
    const width = pen.measureText(label).width;
    pen.fillText(label, middle - width / 2, LABEL_HEIGHT / 2);
    pen.fillText(label, -5 - width, LABEL_HEIGHT + Math.min(middle, MATRIX_SIDE - 5));
  }
  byId("matrix-scale").replaceChildren(heatLegend("0", bytesText(top)));
  offerTips(canvas, (x, y) => {
    const [from, to] = [y - LABEL_HEIGHT, x - MATRIX_MARGIN].map((pixels) => Math.floor(pixels / cellSize));
    const { bytes, seconds } = cells.get(from * side + to) ?? { bytes: 0, seconds: 0 };
    const bandwidth = seconds > 0 ? [{ label: "bandwidth", value: `${bytesText(bytes / seconds)}/s` }] : [];
    return Math.min(from, to) < 0 || Math.max(from, to) >= side ? null
      : { title: `${nameOf(from)} to ${nameOf(to)}`, rows: [{ label: "sent", value: bytesText(bytes) }, ...bandwidth] };
  });
}

/** @param {ClusterRank[]} ranks */
function deviceTable(ranks) {
  const rows = ranks.flatMap(({ rank, device_time: devices }) => devices.map((each) => ({ ...each, rank })));
  const nameOf = (/** @type {typeof rows[0]} */ { rank, device }) => `rank ${rank}, GPU ${device}`;
  const parts = /** @type {const} */ (["computing", "communication", "overlapped", "copying", "idle"]);

  return dataTable(rows, [
    { title: "Devices", value: nameOf, cell: (row) => button("name", () => openRank(row.rank), nameOf(row)) },
    { title: "in use", value: (row) => row.wall_s, text: durationText },
    ...parts.map((part) => ({
      title: part, text: percentText, ranks: part === "computing" || part === "idle",
      value: (/** @type {typeof rows[0]} */ row) =>
        (row.wall_s && row[`${part}_s`] !== null ? 100 * Number(row[`${part}_s`]) / row.wall_s : null),
    })),
  ]);
}

/** @param {ClusterReport} report */
function jobTables({ ranks, regions, links }) {
  /** @param {string} title @param {(region: typeof regions[0]) => Figure} value @returns {Column<typeof regions[0]>} */
  const share = (title, value) => ({
    title, value,
    cell: (region) => element((value(region) ?? 1) < 0.8 ? "b.poor" : "span", percentText(value(region) && 100 * Number(value(region)))),
  });

  return [
    ...dataTable(ranks, [
      { title: "Ranks", value: (row) => `rank ${row.rank}`, cell: ({ rank }) => button("name", () => openRank(rank), `rank ${rank}`) },
      { title: "host", value: (row) => row.host },
      { title: "useful", value: (row) => row.useful_s, text: durationText, ranks: true },
      { title: "communication", value: (row) => row.mpi_s, text: durationText },
      { title: "CPU", value: (row) => row.cpu_s, text: durationText },
      { title: "queued", value: (row) => row.wait_s, text: durationText },
      { title: "memory", value: (row) => row.peak_bytes, text: bytesText },
      { title: "GPU", value: (row) => row.gpu_percent, text: percentText },
    ]),
    ...deviceTable(ranks),
    ...dataTable(regions, [
      { title: "Efficiency", value: (region) => region.name },
      { title: "elapsed", value: (region) => region.elapsed_s, text: durationText },
      share("parallel", (region) => region.parallel_efficiency),
      share("communication", (region) => region.communication_efficiency),
      share("load balance", (region) => region.load_balance),
      share("within nodes", (region) => region.load_balance_in),
      share("between nodes", (region) => region.load_balance_out),
    ]),
    ...dataTable(links, [
      { title: "Links", value: (link) => `${link.from_host ?? "?"} to ${link.to_host ?? "?"}` },
      { title: "sent", value: (link) => link.bytes, text: bytesText, ranks: true },
      { title: "sent again", value: (link) => link.retransmitted_bytes, text: bytesText },
      { title: "round trip", value: (link) => link.round_trip_s, text: durationText },
      { title: "rate when full", value: (link) => link.link_bytes_per_second, text: (rate) => `${bytesText(rate)}/s` },
    ]),
  ];
}

/** @param {ClusterReport} report */
function jobAnswer({ verdict, problems, findings }) {
  const visit = (/** @type {Finding} */ { ranks, functions }) => {
    openRank(ranks[0], { search: functions?.[0]?.name ?? "" });
    if (functions?.length) revealMatch();
    else byId("open-rank").scrollIntoView();
  };

  return [
    ...findings.some(({ headline }) => verdict.includes(headline)) ? [] : [element("p.verdict", verdict)],
    ...findings.map((finding) => findingCard(finding, finding.ranks.length ? () => visit(finding) : null)),
    ...problems.slice(0, isOpened("problems") ? Infinity : LISTED).map(({ text }) => element("p.note.warning", text)),
    problems.length > LISTED ? openButton("problems", problems.length) : "",
  ];
}

export function showJob() {
  const job = shownJob();
  const { view } = state;

  byId("job").hidden = !job;
  if (!job) return;
  const figures = RANK_FIGURES.filter(([figure]) => job.map.ranks.some((row) => row[figure]));
  const [figure] = figures.find(([name]) => name === view.ranks) ?? figures[0] ?? RANK_FIGURES[0];
  const open = job.map.ranks.find(isOpen);

  byId("traffic").hidden = job.report.matrix.length === 0;
  fill("verdict", [job], () => [element("h2", `The job: ${counted(job.map.ranks.length, "rank")}`), ...jobAnswer(job.report)]);
  fill("job-tables", [job], () => [...jobTables(job.report), ...printedNodes("cluster", job.text)]);
  fill("rank-figure", [job, figure], () => figures.map(([name, label]) => new Option(label, name, false, name === figure)));
  fill("open-rank", [job, figure, open, byId("rank-map").clientWidth], () => {
    drawRankMap(job, figure);
    if (job.report.matrix.length) drawMatrix(job);
    const note = open?.pid == null ? "" : element("small.soft", " The charts are of all ranks together.");
    return [open ? `Rank ${open.rank}` : "This recording", note];
  });
}
