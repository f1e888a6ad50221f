// Draws the whole page from its state, once for each frame in which that changed.
import { HEAT_NAMES, ROWS_MAX } from "./address.js";
import { showAnswer } from "./answer.js";
import { board, showPanels } from "./board.js";
import { chartPanels } from "./charts.js";
import { applyTheme, button, byId, control, element, fill, onRefresh } from "./dom.js";
import { listenInFlame, showFlame } from "./flame.js";
import { counted } from "./format.js";
import { makeAxis, makeFrame } from "./frame.js";
import { CONTROLS, listenForGestures } from "./gestures.js";
import { cpuPanels, heatPanels } from "./heat.js";
import { commandPanels, lanePanels } from "./lanes.js";
import { showJob } from "./ranks.js";
import { catchUp, changeView, fitView, isBehind, isLoading, isMoving, shownPeriod, startState, state } from "./state.js";
import { emptiness, showBanners, showHeader } from "./status.js";
import { showTables } from "./tables.js";
import { taskPanels } from "./tasks.js";

/** Each element's id, and the part that it shows. @type {[string, Part][]} */
const PARTS_SHOWN = [["answer", "answer"], ["tables", "answer"], ["flame", "flame"], ["timeline", "timeline"]];

let drawing = 0;

/** @type {OfferMore} */
function offerMore(key, shown, leftOut) {
  if (leftOut === 0) return [];
  const { view, source } = state;
  const text = element("span", `${counted(leftOut, key === "rows" ? "quieter row" : "lane")} left out`);
  const more = button("link", () => changeView({ [key]: Math.min(ROWS_MAX, state.view[key] * 3) }, "setting"), "Show more");

  return view[key] < ROWS_MAX && (!source.isCopy || shown === view[key]) ? [text, more] : [text];
}

function showControls() {
  const { view, shown } = state;
  const timeline = shown?.timeline;
  const hasGpus = timeline?.series.some(({ scope }) => scope === "gpu");
  const heats = [...HEAT_NAMES].filter(([metric]) => hasGpus || metric === view.heat || !metric.startsWith("gpu"));

  fill("heat", [heats.length], () => heats.map(([metric, name]) => new Option(name, metric)));
  for (const [id, key] of CONTROLS) {
    if (control(id).value !== view[key] && key !== "flame" && key !== "ranks") control(id).value = view[key];
  }
  control("reset").disabled = control("zoom-out").disabled = !view.period && !view.tail;
  byId("heat-label").hidden = !timeline?.series.some(({ scope }) => scope === "tree");
  byId("spans-label").hidden = !timeline?.spans && view.spans === "cluster";
  byId("follow").hidden = !isMoving();
  byId("follow").setAttribute("aria-pressed", String(!view.period));
}

/** @param {Timeline | undefined} timeline */
function showTimeline(timeline) {
  const { view } = state;
  const [period, width] = [shownPeriod(), byId("plots").clientWidth];

  fill("unmatched", [timeline, period.from, period.to, width, view.spans], () => {
    if (!timeline) {
      Object.assign(board, { frame: null, placed: [] });
      byId("panels").replaceChildren();
      return [];
    }
    const frame = makeFrame(timeline, view, makeAxis(period, width));
    const [leading, rest] = chartPanels(frame);
    const commands = commandPanels(frame, offerMore);
    const rows = [...taskPanels(frame, offerMore), ...heatPanels(frame, offerMore), ...lanePanels(frame, offerMore)];
    const filter = state.shown?.views.timeline?.filter.trim();
    showPanels(frame, [...leading, ...commands, ...cpuPanels(frame), ...rest, ...rows]);
    return rows.length || commands.length || !filter ? [] : [`No task or span in this window matches “${filter}”.`];
  });
}

function draw() {
  const reason = emptiness();

  drawing = 0;
  applyTheme(state.view.theme);
  showHeader();
  showBanners();
  showJob();
  showControls();
  fill("empty", reason ?? [], () => (reason ? [element("h2", reason[0]), element("p", reason[1])] : []));
  byId("main").classList.toggle("unseen", Boolean(reason));
  showAnswer();
  showTimeline(reason ? undefined : state.shown?.timeline);
  showFlame();
  showTables();
  for (const [id, part] of PARTS_SHOWN) byId(id).setAttribute("aria-busy", String(isBehind(part)));
  fitView();
  document.body.dataset.loading = String(isLoading());
}

function drawSoon() {
  document.body.dataset.loading = "true";
  drawing ||= requestAnimationFrame(draw);
}

applyTheme(state.view.theme);
onRefresh(drawSoon);
listenForGestures();
listenInFlame();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawSoon);
startState(drawSoon).then(() => new ResizeObserver(catchUp).observe(byId("toolbar")));
