// The flame graph of the window and the filter's rows. Callers lie above what they call.
import { narrowedFlame } from "./copy.js";
import { button, byId, control, element, fill, refresh, stateColor, swatch, themed } from "./dom.js";
import { filteredRank } from "./filter.js";
import { calleesOf, chosenSpots, flameTree, functionRows, outermost } from "./flametree.js";
import { codeText, counted, durationText, percentText } from "./format.js";
import { changeView, isBehind, shownPeriod, state } from "./state.js";
import { runOptions } from "./status.js";
import { dataTable } from "./table.js";

const FLAME_ROW = 19;
const [NARROWEST, NAMED_BOX] = [2, 24]; // pixels
const OPEN_FILE = "open";

/** The keys that lead to the node that fills the width, and to the one that is described. @type {Record<"zoomed" | "chosen", string[]>} */
const flamePaths = { zoomed: [], chosen: [] };
/** @type {{root: FlameNode | null, boxes: Map<FlameNode, HTMLElement>, nodes: WeakMap<EventTarget, FlameNode>}} */
const graph = { root: null, boxes: new Map(), nodes: new WeakMap() };
let wantsReveal = false;

/** @param {FlameNode} node @returns {string[]} */
function pathOf(node) {
  return node.parent ? [...pathOf(node.parent), node.key] : [];
}

/** As far as the tree still has the path. @param {FlameNode} root @param {string[]} path */
function nodeAt(root, path) {
  let node = root;
  for (const key of path) {
    const child = node.children.get(key);
    if (!child?.seconds) break;
    node = child;
  }
  return node;
}

/** @param {number} seconds */
function changeText(seconds) {
  return Math.abs(seconds) < 1e-6 ? "0 s" : `${seconds < 0 ? "−" : "+"}${durationText(Math.abs(seconds))}`;
}

/** @param {FlameFrame} frame */
function frameColor({ own, python }) {
  return themed(own ? "own" : python ? "python" : "native");
}

/** @param {FlameNode} node */
function nodeColor({ frame, state: name, seconds, other }) {
  if (!state.other) return frame ? frameColor(frame) : name ? stateColor(name) : themed("plain");
  const share = Math.abs(seconds - other) / Math.max(seconds, other);
  return `color-mix(in srgb, ${themed(seconds > other ? "more" : "less")} ${Math.round(100 * share)}%, ${themed("plain")})`;
}

/** @param {{name: string, frame?: FlameFrame}} node */
function isSought({ name, frame }) {
  const text = state.view.search.trim().toLowerCase();
  return text !== "" && [name, frame?.file ?? ""].some((each) => each.toLowerCase().includes(text));
}

/** @param {FlameNode} node */
function describe(node) {
  const { frame, seconds, other, lines } = node;
  const hottest = [...lines].sort((a, b) => b[1] - a[1]);
  const place = frame && (frame.path ?? frame.library);

  byId("flame-detail").replaceChildren(
    element("b", node.name),
    element("span", `${durationText(seconds)}, ${percentText(100 * seconds / (graph.root?.seconds ?? seconds))}`),
    state.other ? element("span", `${changeText(seconds - other)} against ${durationText(other)}`) : "",
    place ? element("code", `${place}${hottest.length ? `:${hottest[0][0]}` : ""}`) : "",
    hottest.length < 2 ? "" : element("span.soft",
      hottest.slice(0, 4).map(([line, own]) => `line ${line}: ${percentText(100 * own / seconds)}`).join(", ")));
}

/** @param {FlameNode} node @param {boolean} scrolls */
function choose(node, scrolls) {
  const [holder, box] = [byId("flame-graph"), graph.boxes.get(node)];

  flamePaths.chosen = pathOf(node);
  holder.querySelector(".chosen")?.classList.remove("chosen");
  if (node.parent || scrolls) box?.classList.add("chosen");
  describe(node);
  if (!box || !scrolls) return;
  holder.scrollTop = Math.min(Math.max(holder.scrollTop, box.offsetTop + 3 * FLAME_ROW - holder.clientHeight), box.offsetTop - FLAME_ROW);
}

/** @param {FlameNode} node */
function zoomTo(node) {
  flamePaths.zoomed = flamePaths.chosen = pathOf(node);
  refresh();
}

/** The zoomed node fills the width, below its callers. @param {FlameNode} root @param {number} pixels */
function flameBoxes(root, pixels) {
  const zoomed = nodeAt(root, flamePaths.zoomed);
  const searches = state.view.search.trim() !== "";
  let deepest = 0; // of those with room for a name; a scroll shows the rest

  /** @param {FlameNode} node @param {number} depth @param {number} left @param {number} width Shares of the whole width. */
  function place(node, depth, left, width) {
    const box = element(!searches ? "div.box" : isSought(node) ? "div.box.sought" : "div.box.faint",
      width * pixels < NAMED_BOX ? "" : node.name, node.frame?.own && width * pixels > 150 ? element("small", ` ${node.frame.file}`) : "");
    box.style.cssText = `top:${depth * FLAME_ROW}px;left:${100 * left}%;width:${100 * width}%`;
    box.style.background = nodeColor(node);
    if (width * pixels >= NAMED_BOX) deepest = Math.max(deepest, depth);
    graph.boxes.set(node, box);
    graph.nodes.set(box, node);
  }
  /** @param {FlameNode} node @param {number} depth @param {number} left */
  function placeCallees(node, depth, left) {
    for (const child of calleesOf(node)) {
      const width = child.seconds / zoomed.seconds;
      if (width * pixels < NARROWEST) break;
      place(child, depth, left, width);
      placeCallees(child, depth + 1, left);
      left += width;
    }
  }

  const path = pathOf(zoomed);
  graph.boxes.clear();
  for (let depth = 0; depth <= path.length; depth++) place(nodeAt(root, path.slice(0, depth)), depth, 0, 1);
  placeCallees(zoomed, path.length + 1, 0);
  byId("flame-graph").style.setProperty("--depth", `${(deepest + 2) * FLAME_ROW}px`);
  return [...graph.boxes.values()];
}

/** @param {FlameNode} root @param {Flame} flame */
function flameLegend(root, flame) {
  const colors = state.other ? { more: "more time than there", less: "less" }
    : { own: "your code", python: "Python libraries", native: "native libraries" };
  const found = outermost(root, isSought).reduce((sum, { seconds }) => sum + seconds, 0);

  return [
    ...state.other ? [element("span", `Against ${state.other.name}:`)] : [],
    ...Object.entries(colors).map(([name, text]) => element("span", swatch(themed(name)), text)),
    state.view.search.trim() ? element("b", `Found in ${durationText(found)}, ${percentText(100 * found / root.seconds)}`) : "",
    flame.stacks_cut ? element("span", `${counted(flame.stacks_cut, "small stack")} cut back to a caller`) : "",
    nodeAt(root, flamePaths.zoomed) === root ? "" : button("link", () => zoomTo(root), "Zoom out"),
  ];
}

/** @param {FlameNode} root */
function functionTable(root) {
  const rows = functionRows(root).filter((row) => !state.view.search.trim() || isSought({ name: row.frame.name, frame: row.frame }));
  const isCompared = state.other !== null;
  const weightOf = (/** @type {typeof rows[0]} */ row) => (isCompared ? Math.abs(row.seconds - row.other) : row.seconds);
  const own = rows.filter(({ frame }) => frame.own).sort((a, b) => weightOf(b) - weightOf(a) || b.self - a.self);
  const others = rows.filter(({ frame }) => !frame.own).sort((a, b) => (isCompared ? weightOf(b) - weightOf(a) : b.self - a.self));

  return dataTable([...new Set([...own.slice(0, 5), ...others.slice(0, 3), ...own, ...others])], [
    { title: "Functions", value: ({ frame }) => codeText({ ...frame, line: null }),
      cell: ({ frame }) => button("name", () => changeView({ search: frame.name }, "setting"),
        swatch(frameColor(frame)), codeText({ ...frame, line: null })) },
    { title: "with callees", value: (row) => row.seconds, text: durationText },
    { title: "share", value: (row) => 100 * row.seconds / root.seconds, text: percentText },
    { title: "itself", value: (row) => Math.max(0, Number(row.self.toFixed(6))), text: durationText },
    { title: "other run", value: (row) => (isCompared ? row.other : null), text: durationText },
    { title: "change", value: (row) => (isCompared ? row.seconds - row.other : null), text: changeText },
  ]);
}

/**
 * Wall time is known only by operator and rank, so a filter for tasks shows their threads' time.
 * @param {Flame} flame @param {View} view
 */
function modeOf(flame, view) {
  const picksTasks = filteredRank(view.filter) === null && flame.spots.some(({ kind }) => kind === "picked");
  return view.flame || (!picksTasks && chosenSpots(flame, "wall", view.filter).length ? "wall" : "both");
}

/** @param {Flame} flame @param {View} view */
function drawGraph(flame, view) {
  const { other } = state;
  const theirs = other?.isOpened && (view.period || view.tail) ? narrowedFlame(other.flame, shownPeriod(view)) : other?.flame;
  const root = flameTree(flame, theirs, modeOf(flame, view), view);
  const isEmpty = root.seconds === 0;
  const hint = state.source.isCopy ? " A copy has stacks by operator, not by task." : "";

  graph.root = isEmpty ? null : root;
  control("flame-mode").value = modeOf(flame, view);
  byId("flame-legend").replaceChildren(...isEmpty ? [] : flameLegend(root, flame));
  byId("flame-detail").replaceChildren();
  return isEmpty ? [element("p.unmatched", `No stack has such time in this window${view.filter ? ` and these rows.${hint}` : "."}`)]
    : flameBoxes(root, byId("flame-graph").clientWidth);
}

export function showFlame() {
  const { shown, view, other, runs } = state;
  const [flame, made] = [shown?.flame, shown?.views.flame];
  const inputs = [flame, other, view.flame, view.frames, view.search, byId("flame").clientWidth];

  byId("flame").hidden = !shown?.run?.has_stacks;
  fill("compare", [runs, view.run, other?.isOpened && other], () => [
    new Option("nothing", ""), ...runOptions().filter((_, place) => place !== view.run && !runs[place].error),
    ...other?.isOpened ? [new Option(other.name, "opened")] : [], new Option("an exported html file…", OPEN_FILE)]);
  control("compare").value = other?.isOpened ? "opened" : view.compare;
  const isNew = fill("flame-graph", [...inputs, made?.filter], () =>
    (flame && made ? drawGraph(flame, { ...made, flame: view.flame, frames: view.frames }) : []));
  const root = flame ? graph.root : null;
  fill("functions", [root], () => (root ? functionTable(root) : []));
  if (isNew && root) choose(nodeAt(root, flamePaths.chosen), false);
  if (!wantsReveal || isBehind("flame") || isBehind("timeline")) return;
  wantsReveal = false;
  const [widest] = root ? outermost(root, isSought).sort((a, b) => b.seconds - a.seconds) : [];
  if (widest) choose(widest, true);
  byId("flame-detail").scrollIntoView({ block: "nearest" });
}

/** Once the view's flame has come, this goes to the widest match of the search. */
export function revealMatch() {
  [wantsReveal, flamePaths.zoomed] = [true, []];
  refresh();
}

/** @param {KeyboardEvent} event */
function pressInFlame(event) {
  if (!graph.root) return;
  const node = nodeAt(graph.root, flamePaths.chosen);
  const drawn = (/** @type {FlameNode | null} */ parent) => (parent ? calleesOf(parent).filter((each) => graph.boxes.has(each)) : []);
  const row = drawn(node.parent);
  const at = row.indexOf(node);
  const moves = { ArrowUp: node.parent, ArrowDown: drawn(node)[0], ArrowLeft: row[at - 1], ArrowRight: row[at + 1] };

  if (event.key in moves) choose(Reflect.get(moves, event.key) ?? node, true);
  else if (event.key === "Enter") zoomTo(node);
  else if (event.key === "Escape" && flamePaths.zoomed.length) zoomTo(graph.root);
  else return;
  event.preventDefault();
  event.stopPropagation();
}

/** Only its data is read, and as text. @param {File | undefined} file */
async function compareWithFile(file) {
  if (!file) return;
  const [, data] = /<script id="data" type="application\/json">([^<]+)</.exec(await file.text()) ?? [];
  /** @type {Flame | undefined} */
  const flame = await new Response(data).json().then((copy) => copy?.flame, () => undefined);

  changeView({ compare: "" }, "setting");
  state.other = flame?.spots?.length ? { name: file.name, flame, isOpened: true } : null;
  byId("flame-failure").textContent = state.other ? "" : `${file.name} is not a page that mssample exported from a run with stacks.`;
}

export function listenInFlame() {
  const holder = byId("flame-graph");
  const nodeOf = (/** @type {Event} */ { target }) => graph.nodes.get(/** @type {Element} */ (target).closest(".box") ?? holder);

  holder.addEventListener("pointerover", (event) => graph.root && describe(nodeOf(event) ?? nodeAt(graph.root, flamePaths.chosen)));
  holder.addEventListener("pointerleave", () => graph.root && describe(nodeAt(graph.root, flamePaths.chosen)));
  holder.addEventListener("click", (event) => {
    const node = nodeOf(event);
    if (node) zoomTo(node);
  });
  holder.addEventListener("keydown", pressInFlame);
  byId("compare-file").addEventListener("change", () => compareWithFile(control("compare-file").files?.[0]));
  byId("compare").addEventListener("change", () => {
    const { value } = control("compare");
    if (value === "opened") return;
    byId("flame-failure").textContent = control("compare-file").value = "";
    state.other = null;
    changeView({ compare: value === OPEN_FILE ? "" : value }, "setting");
    if (value === OPEN_FILE) byId("compare-file").click();
  });
}
