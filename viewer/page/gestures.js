// The pointer, fingers, the keyboard and the controls, as changes to the view.
import { board, moveCursor, pickAtCursor, plotX, pointAt, showSelection } from "./board.js";
import { byId, control } from "./dom.js";
import { clamp } from "./format.js";
import { timeAt } from "./frame.js";
import { openRun, turnRun } from "./ranks.js";
import { changeView, isMoving, shownPeriod, state, viewOfPeriod } from "./state.js";

const DRAG_MIN = 4;
const TAP_MAX = 8; // pixels that a finger may slip
const PAN_SHARE = 0.2;
const CURSOR_STEP = 4;
/** Each control's id, and what of the view it sets. */
export const CONTROLS = /** @type {const} */ ([
  ["filter", "filter"], ["heat", "heat"], ["spans", "spans"], ["rank-figure", "ranks"],
  ["flame-mode", "flame"], ["flame-frames", "frames"], ["search", "search"],
]);

/** Where each finger on the plots is. @type {Map<number, {x: number, y: number}>} */
const fingers = new Map();
/**
 * How things stood when the number of fingers last changed.
 * @type {{period: Period, x: number, spread: number, hasMoved: boolean} | null}
 */
let grip = null;

/** @param {Period} period @param {Change} change */
function showPeriod(period, change) {
  if (board.frame) changeView(viewOfPeriod(period), change);
}

function showWholeRun() {
  changeView({ period: null, tail: 0 }, "step");
}

/** @param {number} factor @param {Change} change @param {number} share Where in the window stays put. */
function zoomBy(factor, change, share = 0.5) {
  const { from, to } = shownPeriod();
  const pivot = from + (to - from) * share;
  showPeriod({ from: pivot - (pivot - from) * factor, to: pivot + (to - pivot) * factor }, change);
}

/** @param {number} share */
function panBy(share, { from, to } = shownPeriod()) {
  showPeriod({ from: from + (to - from) * share, to: to + (to - from) * share }, "glide");
}

function toggleFollowing() {
  const { from, to } = shownPeriod();
  if (isMoving()) changeView(state.view.period ? { period: null, tail: to - from } : { period: { from, to }, tail: 0 }, "step");
}

function filterByCursor() {
  const filter = pickAtCursor();
  if (filter !== undefined) changeView({ filter: filter === state.view.filter ? "" : filter }, "step");
}

/** @param {PointerEvent} down */
function drag(down) {
  const { frame } = board;
  const canvas = down.target;
  if (!frame || !(canvas instanceof HTMLCanvasElement) || down.button > 1) return;
  const pans = down.shiftKey || down.button === 1 || canvas.id === "axis";
  const xFor = (/** @type {PointerEvent} */ event) => clamp(plotX(event.clientX), 0, frame.width);
  const ending = new AbortController();
  const end = () => {
    ending.abort();
    showSelection(0, 0);
  };

  canvas.setPointerCapture(down.pointerId);
  addEventListener("pointermove", (move) => {
    if (pans) panBy((down.clientX - move.clientX) / frame.width, frame);
    else showSelection(xFor(down), xFor(move));
  }, ending);
  addEventListener("pointerup", (up) => {
    const [from, to] = [xFor(down), xFor(up)].sort((a, b) => a - b);
    const seen = board.frame ?? frame;
    end();
    if (!pans && to - from >= DRAG_MIN) showPeriod({ from: timeAt(seen, from), to: timeAt(seen, to) }, "step");
    else if (!pans && plotX(up.clientX) < 0) filterByCursor();
  }, ending);
  addEventListener("pointercancel", end, ending);
  addEventListener("keydown", (event) => event.key === "Escape" && end(), ending);
}

/** The middle of the fingers, and how far apart two are. */
function hand() {
  const [first, second = first] = fingers.values();
  return { x: plotX((first.x + second.x) / 2), spread: Math.max(20, Math.hypot(first.x - second.x, first.y - second.y)) };
}

/** A tap reads values. One finger pans, or reads on if there is nowhere to pan to. Two also zoom. @param {PointerEvent} event */
function touch({ type, pointerId, clientX: x, clientY: y }) {
  const width = board.frame?.width ?? 1;

  if (type === "pointerup" || type === "pointercancel") fingers.delete(pointerId);
  else fingers.set(pointerId, { x, y });
  if (type !== "pointermove") {
    if (type !== "pointerup") pointAt(fingers.size === 1 ? { x, y, isFinger: true } : null);
    grip = fingers.size ? { ...hand(), period: shownPeriod(), hasMoved: type === "pointerup" } : null;
    return;
  }
  const now = hand();
  if (!grip || (fingers.size === 1 && !grip.hasMoved && Math.abs(now.x - grip.x) < TAP_MAX)) return;
  grip.hasMoved = true;
  const onlyReads = fingers.size === 1 && !state.view.period && !state.view.tail;
  pointAt(onlyReads ? { x, y, isFinger: true } : null);
  if (onlyReads) return;
  const { from, to } = grip.period;
  const length = (to - from) * grip.spread / now.spread;
  const start = from + (to - from) * grip.x / width - length * now.x / width;
  showPeriod({ from: start, to: start + length }, "glide");
}

/** A plain wheel is left to scroll the page. @param {WheelEvent} event */
function wheel(event) {
  const width = board.frame?.width ?? 1;
  const scale = event.deltaMode ? 30 : 1;

  if (event.ctrlKey || event.metaKey) {
    zoomBy(Math.exp(clamp(event.deltaY * scale, -40, 40) / 100), "glide", clamp(plotX(event.clientX) / width, 0, 1));
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    panBy((event.deltaX || event.deltaY) * scale / width);
  } else {
    return;
  }
  event.preventDefault();
}

/** Each action's keys, and the id of its button. @type {[string, string, () => void][]} */
const ACTIONS = [
  ["+ = w", "zoom-in", () => zoomBy(0.5, "step")],
  ["- _ s", "zoom-out", () => zoomBy(2, "step")],
  ["ArrowLeft a", "", () => panBy(-PAN_SHARE)],
  ["ArrowRight d", "", () => panBy(PAN_SHARE)],
  ["0", "reset", showWholeRun],
  ["h", "", () => moveCursor(-CURSOR_STEP, 0)],
  ["l", "", () => moveCursor(CURSOR_STEP, 0)],
  ["k", "", () => moveCursor(0, -1)],
  ["j", "", () => moveCursor(0, 1)],
  ["o", "", filterByCursor],
  ["/", "", () => control("filter").select()],
  ["g", "", () => byId("flame-graph").focus()],
  ["c", "", () => changeView({ spans: state.view.spans === "cluster" ? "criticality" : "cluster" }, "setting")],
  ["[", "", () => turnRun(-1)],
  ["]", "", () => turnRun(1)],
  ["f", "follow", toggleFollowing],
  ["t", "theme", () => changeView({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" }, "setting")],
  ["?", "help", () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal()],
];

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  const isTyping = target instanceof HTMLInputElement;

  if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").hasAttribute("open")) return;
  if (key === "Escape") {
    pointAt(null);
    changeView(isTyping && target.id === "search" ? { search: "" } : isTyping ? { filter: "" } : { filter: "", search: "" }, "setting");
  }
  if (isTyping && (key === "Escape" || key === "Enter")) target.blur();
  if (isTyping || (target instanceof HTMLSelectElement && key.startsWith("Arrow"))) return;
  const action = ACTIONS.find(([keys]) => keys.split(" ").includes(key));
  if (!action) return;
  event.preventDefault();
  action[2]();
}

export function listenForGestures() {
  const isFinger = (/** @type {PointerEvent} */ event) => event.pointerType === "touch";

  for (const area of [byId("plots"), byId("axis")]) {
    area.addEventListener("pointerdown", (event) => (isFinger(event) ? touch(event) : drag(event)));
    area.addEventListener("wheel", wheel, { passive: false });
    area.addEventListener("dblclick", showWholeRun);
  }
  for (const type of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"])) {
    addEventListener(type, (event) => fingers.has(event.pointerId) && touch(event));
  }
  addEventListener("pointerdown", (event) => isFinger(event) && pointAt(null), { capture: true });
  byId("plots").addEventListener("pointermove", (event) => isFinger(event) || pointAt({ x: event.clientX, y: event.clientY }));
  byId("plots").addEventListener("pointerleave", (event) => isFinger(event) || pointAt(null));
  addEventListener("keydown", press);
  for (const [, id, act] of ACTIONS) if (id) byId(id).addEventListener("click", act);
  for (const [id, key] of CONTROLS) {
    const type = byId(id) instanceof HTMLInputElement ? "input" : "change";
    byId(id).addEventListener(type, () => changeView({ [key]: control(id).value }, "setting"));
  }
  byId("run").addEventListener("change", () => openRun(Number(control("run").value)));
}
