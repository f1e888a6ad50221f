// Maps times and columns to pixels. Any data can be drawn in any window, so a gesture shows at once
// what is already there, and finer data follows.
import { themed } from "./dom.js";
import { periodText, timeTicks } from "./format.js";

const RIGHT_MARGIN = 14;
const PIXELS_A_TICK = 110;

/** Where the plots lie, beside their labels. @param {Period} period @param {number} whole The width of both. @returns {Axis} */
export function makeAxis(period, whole) {
  const left = whole < 640 ? 96 : 200;
  const width = Math.max(1, Math.floor(whole - left - RIGHT_MARGIN));
  return { ...period, left, width, ticks: timeTicks(period, Math.max(2, Math.floor(width / (whole < 640 ? 70 : PIXELS_A_TICK)))) };
}

/** @param {Timeline} data @param {View} view @param {Axis} axis @returns {Frame} */
export function makeFrame(data, view, axis) {
  const edges = data.edges_s;
  /** @type {[number, number][]} */
  const columns = [];

  for (let x = 0, first = 0; x < axis.width; x++) {
    while (edges[first + 1] <= timeAt(axis, x)) first++;
    let end = first;
    while (end + 1 < edges.length && edges[end] < timeAt(axis, x + 1)) end++;
    columns.push([first, end]);
  }
  return { ...axis, data, view, columns };
}

/** From the plot's left edge. @param {Axis} frame @param {number} time */
export function xOf(frame, time) {
  return (time - frame.from) / (frame.to - frame.from) * frame.width;
}

/** @param {Axis} frame @param {number} x */
export function timeAt(frame, x) {
  return frame.from + (frame.to - frame.from) * x / frame.width;
}

/** The time that a pixel's columns cover. @param {Frame} frame @param {number} x */
export function coveredText(frame, x) {
  const [from, to] = frame.columns[x].map((column) => frame.data.edges_s[column]);
  return from < to ? periodText({ from, to }, (to - from) / 2) : "";
}

/**
 * Null where it is unknown.
 * @param {Frame} frame @param {Pick<Series, "first" | "mean" | "min" | "max">} series @returns {(Digest | null)[]}
 */
export function digests(frame, series) {
  const edges = frame.data.edges_s;

  return frame.columns.map(([first, end]) => {
    let [min, max, sum, weight] = [Infinity, -1, 0, 0];
    for (let column = first; column < end; column++) {
      const at = column - series.first;
      const mean = series.mean[at];
      if (mean == null) continue;
      min = Math.min(min, series.min?.[at] ?? mean);
      max = Math.max(max, series.max?.[at] ?? mean);
      sum += mean * (edges[column + 1] - edges[column]);
      weight += edges[column + 1] - edges[column];
    }
    return max < 0 ? null : { min, max, mean: weight && min < max ? sum / weight : max };
  });
}

/** @param {(Digest | null)[][]} lines */
export function peakOf(lines) {
  return lines.reduce((peak, line) => line.reduce((most, each) => Math.max(most, each?.max ?? 0), peak), 0);
}

/** @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {number} height */
export function drawTimeGrid(pen, frame, height) {
  pen.fillStyle = themed("line");
  for (const { time } of frame.ticks) pen.fillRect(Math.floor(xOf(frame, time)), 0, 1, height);
}

/**
 * Writes as much of a text as fits, from `x` on.
 * @param {CanvasRenderingContext2D} pen @param {string} text @param {number} x @param {number} y @param {number} room
 */
export function writeFitted(pen, text, x, y, room) {
  const width = pen.measureText(text).width;
  const letters = [...text];
  const kept = Math.floor(letters.length * room / width) - 1;
  if (width <= room) pen.fillText(text, x, y);
  else if (kept >= 3) pen.fillText(`${letters.slice(0, kept).join("")}…`, x, y, room);
}

/**
 * A row's name and number, left of the plot.
 * @param {CanvasRenderingContext2D} pen @param {Axis} frame @param {number} y
 * @param {{name: string, id: string, isInner: boolean}} label
 */
export function drawRowLabel(pen, frame, y, { name, id, isInner }) {
  const start = (isInner ? 24 : 12) - frame.left;
  const idWidth = frame.left > 150 ? pen.measureText(id).width : 0;

  pen.fillStyle = themed("soft");
  if (idWidth) pen.fillText(id, -8 - idWidth, y);
  pen.fillStyle = themed(isInner ? "soft" : "text");
  writeFitted(pen, name, start, y, -14 - idWidth - start);
}
