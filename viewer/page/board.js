// Puts the axis and the panels on the page, and shows what lies under the cursor.
import { byId, element, swatch, themed } from "./dom.js";
import { clamp, durationText } from "./format.js";
import { xOf } from "./frame.js";

/** @typedef {{x: number, y: number, isFinger?: boolean}} Point */

const AXIS_HEIGHT = 34;
const TIP_GAP = 14;

/** @type {{frame: Frame | null, placed: {panel: Panel, box: HTMLElement, canvas: HTMLCanvasElement}[]}} */
export const board = { frame: null, placed: [] };
/** In the window's coordinates. @type {Point | null} */
let pointed = null;

/**
 * Clears it. The pen's origin is the plot's top left corner.
 * @param {HTMLCanvasElement} canvas @param {number} left @param {number} height
 */
export function penFor(canvas, left, height) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(left, 0);
  pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/** @param {CanvasRenderingContext2D} pen @param {Axis} frame @param {number} bottom */
export function drawTickLabels(pen, frame, bottom) {
  pen.fillStyle = themed("soft");
  for (const { time, label } of frame.ticks) {
    const [x, width] = [Math.floor(xOf(frame, time)), pen.measureText(label).width];
    pen.fillRect(x, bottom - 4, 1, 4);
    pen.fillText(label, Math.min(x - width / 2, frame.width + 10 - width), bottom - 12);
  }
}

/** Above the ticks, a bar shows where the window lies in the run. @param {Frame} frame */
function drawAxis(frame) {
  const pen = penFor(/** @type {HTMLCanvasElement} */ (byId("axis")), frame.left, AXIS_HEIGHT);
  const run = { ...frame, from: frame.data.first_s, to: frame.data.last_s };
  const left = clamp(xOf(run, frame.from), 0, frame.width - 3);

  pen.fillStyle = themed("line");
  pen.fillRect(0, 5, frame.width, 3);
  pen.fillStyle = themed("accent");
  pen.fillRect(left, 5, clamp(xOf(run, frame.to) - left, 3, frame.width - left), 3);
  drawTickLabels(pen, frame, AXIS_HEIGHT);
  pen.fillText(`${durationText(frame.to - frame.from)}${frame.left > 150 ? " shown" : ""}`, 12 - frame.left, AXIS_HEIGHT - 12);
}

/** Canvases are kept, since a gesture may be going on over one. @param {Frame} frame @param {Panel[]} panels */
export function showPanels(frame, panels) {
  const holder = byId("panels");
  const placed = panels.map((panel) => {
    const known = board.placed.find((each) => each.panel.key === panel.key);
    const canvas = known?.canvas ?? document.createElement("canvas");
    const box = known?.box ?? element("section", element("div.legend"), canvas);
    const legend = element("div.legend", element("h3", panel.title), ...panel.legend);
    if (!legend.isEqualNode(box.firstChild)) box.firstChild?.replaceWith(legend);
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", panel.title);
    return { panel, box, canvas };
  });

  if (placed.length !== holder.children.length || placed.some(({ box }, place) => box !== holder.children[place])) {
    holder.replaceChildren(...placed.map(({ box }) => box));
  }
  holder.style.setProperty("--gutter", `${frame.left}px`);
  Object.assign(board, { frame, placed });
  drawAxis(frame);
  for (const { panel, canvas } of placed) panel.draw(penFor(canvas, frame.left, panel.height));
  if (pointed) pointAt(pointed);
}

/** From the plot's left edge. @param {number} clientX */
export function plotX(clientX) {
  return clientX - byId("panels").getBoundingClientRect().left - (board.frame?.left ?? 0);
}

/** @param {Tip | null | undefined} tip @param {Point} point */
export function showTip(tip, { x, y, isFinger }) {
  const box = byId("tip");

  box.hidden = !tip;
  if (!tip) return;
  box.replaceChildren(element("h3", tip.title), ...tip.rows.map(({ label, value, color }) =>
    element("div", color ? swatch(color) : "", element("span", label), element("b", value))), tip.note ? element("code", tip.note) : "");
  box.style.left = "0";
  const { width, height } = box.getBoundingClientRect();
  const fitsRight = x + TIP_GAP + width < document.documentElement.clientWidth;
  box.style.left = `${Math.max(0, fitsRight ? x + TIP_GAP : x - TIP_GAP - width)}px`;
  box.style.top = `${clamp(isFinger ? y - height - 2 * TIP_GAP : y + TIP_GAP, 0, innerHeight - height - 4)}px`;
}

function underCursor() {
  return board.placed
    .map(({ panel, canvas }) => ({ panel, y: (pointed?.y ?? -Infinity) - canvas.getBoundingClientRect().top }))
    .find(({ panel, y }) => y >= 0 && y < panel.height);
}

/** Left of the plot, only a row's name has anything to say. @param {Point | null} point */
export function pointAt(point) {
  const { frame } = board;
  const x = point ? Math.floor(plotX(point.x)) : -1;

  pointed = point;
  byId("cursor").hidden = !frame || x < 0 || x >= frame.width;
  byId("tip").hidden = true;
  if (!point || !frame || x >= frame.width) return;
  byId("cursor").style.left = `${frame.left + x}px`;
  const under = underCursor();
  const isOnName = x < 0 && under?.panel.pick?.(x, under.y) !== undefined;
  byId("plots").classList.toggle("on-name", isOnName);
  showTip(x >= 0 || isOnName ? under?.panel.tip(x, under.y) : null, point);
}

/** The filter for the row or the command under the cursor. */
export function pickAtCursor() {
  const under = underCursor();
  return under?.panel.pick?.(plotX(pointed?.x ?? 0), under.y);
}

/** Moves the cursor without a pointer. @param {number} pixels @param {number} rows */
export function moveCursor(pixels, rows) {
  const width = board.frame?.width ?? 0;
  const stops = board.placed.flatMap(({ panel: { height, rowHeight = height }, canvas }) =>
    Array.from({ length: Math.floor(height / rowHeight) }, (_, row) => canvas.getBoundingClientRect().top + (row + 0.5) * rowHeight));
  if (stops.length === 0) return;
  const from = pointed ? stops.filter((stop) => stop <= (pointed?.y ?? 0) + 2).length - 1 : -rows;
  const y = stops[clamp(from + rows, 0, stops.length - 1)];
  const before = scrollY;

  scrollBy(0, y - clamp(y, byId("controls").offsetHeight + 20, innerHeight - 80));
  const x = clamp(pointed ? plotX(pointed.x) + pixels : width / 2, 0, width - 1);
  pointAt({ x: x - plotX(0), y: y - (scrollY - before) });
}

/** @param {number} from @param {number} to Equal to hide it. */
export function showSelection(from, to) {
  const box = byId("selection");

  box.hidden = from === to;
  box.style.left = `${(board.frame?.left ?? 0) + Math.min(from, to)}px`;
  box.style.width = `${Math.abs(to - from)}px`;
}
