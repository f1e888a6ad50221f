// The page's one state. Everything on screen is drawn from it, and `shown` is always one version
// of one run: a reply either adds parts to that version, or replaces it whole.
import { keepSetting, readAddress, revisitedView, writeAddress } from "./address.js";
import { copySource } from "./copy.js";
import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { makeAxis } from "./frame.js";
import { Loader } from "./loader.js";
import { Refusal, serverSource } from "./server.js";

const WINDOW_MIN_S = 1e-7;
const SETTLE_MS = 150; // a gesture has ended once it rests this long
const POLL_MS = 1000;
const PATIENCE_MS = 4000;
const JOB_POLLS = 5; // ranks that still grow are compared anew after this many
const REST_FACTOR = 50; // so that following costs the job's machine about 2% of a core at most

const heldCopy = byId("data").textContent;
/** @type {PageState} */
export const state = {
  view: readAddress(), source: heldCopy ? copySource(JSON.parse(heldCopy)) : serverSource,
  runs: [], shown: null, job: null, other: null, link: "open", failure: "", wasReplaced: false,
};

let onChange = () => {};
let [settling, requests, polls, listedBy, lastCost] = [0, 0, 0, 0, 0];
let [isGliding, awaitsEnd] = [false, false];
/** The id of the run that the open place has held. It outlasts a time in which that can't be read. */
let heldId = "";
/** What the job and the other run were last asked for. @type {{job?: string, other?: string}} */
const askedFor = {};

function plotWidth() {
  return makeAxis({ from: 0, to: 1 }, byId("plots").clientWidth).width;
}

/** What of a view a part depends on. @param {Part} part @param {View} view */
function keyOf(part, { period, tail, filter, heat, spans, rows, lanes }) {
  const own = { timeline: [filter.trim(), heat, spans, rows, lanes], answer: [], flame: [filter.trim()] }[part];
  return JSON.stringify([period, tail, own]);
}

/** Whether a part on screen is not yet that of the view. @param {Part} part */
export function isBehind(part) {
  const { shown, view } = state;
  const made = shown?.views[part];

  if (shown && !shown.run) return false;
  return !made || keyOf(part, made) !== keyOf(part, view) || (part === "timeline" && shown.width !== plotWidth());
}

export function isMoving() {
  return ["live", "growing"].includes(state.shown?.run?.state ?? "") && state.link === "open";
}

/** The job, if it is that of the files as they are now. */
export function shownJob() {
  const { job, listing } = state;
  return job && job.listing === listing && "report" in job ? job : null;
}

/** @param {Reply} reply @param {View} view @param {number} width @param {number} serial */
function take(reply, view, width, serial) {
  const { shown } = state;
  const views = { ...reply.timeline && { timeline: view }, ..."summary" in reply && { answer: view }, ...reply.flame && { flame: view } };

  if (serial > listedBy) [listedBy, state.listing, state.runs] = [serial, reply.listing, reply.runs ?? state.runs];
  if (view.run !== state.view.run) return;
  if (shown?.version === reply.version) {
    state.shown = { ...shown, ...reply, views: { ...shown.views, ...views }, width: reply.timeline ? width : shown.width };
    return;
  }
  if (shown && (serial < shown.serial || (reply.run && Object.keys(views).length < 3))) return;
  state.shown = { ...reply, views, width, serial };
  if (!reply.run) return;
  if (heldId && heldId !== reply.run.id) {
    state.wasReplaced = true;
    changeView({ period: null, tail: 0 }, "glide");
  }
  heldId = reply.run.id;
  if (["live", "stopped"].includes(reply.run.state)) awaitEnd();
}

/** Keeps the link's state while something is asked of the source. @param {(source: Source) => Promise<void>} task */
async function overLink(task) {
  const { source } = state;
  try {
    await task(source);
    if (source === state.source && !source.isCopy) [state.link, state.failure] = ["open", ""];
  } catch (error) {
    if (source !== state.source) return;
    if (source.isCopy) throw error;
    [state.link, state.failure] = error instanceof Refusal ? ["refused", error.message] : ["unreachable", ""];
  }
}

/** @param {Part[]} parts */
function load(parts) {
  return overLink(async (source) => {
    const [view, width, serial] = [state.view, plotWidth(), ++requests];
    const reply = await source.view(view, width, parts, { version: state.shown?.version, listing: state.listing });
    lastCost = reply.cost_s;
    if (source === state.source) take(reply, view, width, serial);
  });
}

/** @param {() => Promise<void>} task */
function loaderOf(task) {
  return new Loader(task, () => catchUp());
}

const otherKey = () => JSON.stringify([state.view.compare, state.listing, keyOf("flame", state.view)]);
const slowPart = () => /** @type {Part[]} */ (["answer", "flame"]).find(isBehind);

const timelineLoader = loaderOf(() => load(["timeline"]));
// A window's answer is read from the file, so it has a loader of its own, which holds up no zoom.
const answerLoader = loaderOf(() => load([slowPart() ?? "answer"]));
const jobLoader = loaderOf(() => overLink(async (source) => {
  const { listing } = state;
  state.job = await source.job();
  askedFor.job = listing;
}));
const otherLoader = loaderOf(() => overLink(async (source) => {
  const [key, run] = [otherKey(), Number(state.view.compare)];
  const { flame } = state.runs[run] ? await source.view({ ...state.view, run }, 1, ["flame"], {}) : { flame: null };
  askedFor.other = key;
  if (key === otherKey()) state.other = flame ? { name: state.runs[run].name, flame, isOpened: false } : null;
}));

/** Asks for whatever the view lacks. Over a broken link, only polls go out. */
export function catchUp() {
  const { shown, view, link } = state;

  if (link !== "unreachable" && link !== "refused") {
    if (isBehind("timeline")) timelineLoader.start();
    if (shown && !settling && slowPart()) answerLoader.start();
    if (shown && askedFor.job !== state.listing) jobLoader.start();
    if (shown && !settling && view.compare && askedFor.other !== otherKey()) otherLoader.start();
  }
  onChange();
}

/** Whether anything is still to come for this view. */
export function isLoading() {
  return settling !== 0 || [timelineLoader, answerLoader, jobLoader, otherLoader].some((loader) => loader.isBusy);
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Asks whether the version still holds. A hidden tab asks for nothing. */
async function poll() {
  while (!state.source.isCopy) {
    await pause(Math.max(POLL_MS, isMoving() && state.shown?.run?.state === "live" ? REST_FACTOR * 1000 * lastCost : 0));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    if (!state.shown && state.link === "open") continue;
    const patience = setTimeout(() => {
      if (state.link === "open") state.link = "slow";
      onChange();
    }, PATIENCE_MS);
    await load([]);
    clearTimeout(patience);
    if (++polls % JOB_POLLS === 0 && state.shown?.run?.state === "growing") askedFor.job = undefined;
    catchUp();
  }
}

/** A live server ends with its run, and leaves a copy with the pages that wait for one. */
async function awaitEnd() {
  if (awaitsEnd) return;
  awaitsEnd = true;
  for (;;) {
    const rest = pause(POLL_MS);
    // A dropped request is the first sign of a dead server, and the next poll may be far off.
    const copy = await state.source.last().catch(async () => {
      await load([]);
      onChange();
      return null;
    });
    if (copy) {
      Object.assign(state, { source: copySource(copy), link: "closed", failure: "" });
      await load([]);
      return catchUp();
    }
    await rest;
  }
}

/** @param {View} view */
function adopt(view) {
  if (view.run !== state.view.run) [state.shown, state.wasReplaced, heldId] = [null, false, ""];
  if (view.compare !== state.view.compare) [state.other, askedFor.other] = [null, undefined];
  state.view = view;
  clearTimeout(settling);
  settling = setTimeout(() => {
    [settling, isGliding] = [0, false];
    writeAddress(state.view, false);
    catchUp();
  }, SETTLE_MS);
  catchUp();
}

/** @param {Partial<View>} changes @param {Change} change */
export function changeView(changes, change) {
  const isStep = change === "step" || (change === "glide" && !isGliding);

  if (isStep) writeAddress(state.view, false);
  if (change === "setting") keepSetting(changes);
  isGliding = change === "glide";
  adopt({ ...state.view, ...changes });
  if (isStep) writeAddress(state.view, true);
}

/** Moves a window to lie within the run. @param {Period} period @returns {Period} */
function fitted({ from, to }) {
  const { first_s: first = 0, last_s: last = 0 } = state.shown?.timeline ?? {};
  const length = clamp(to - from, WINDOW_MIN_S, last - first);
  const start = clamp(from, first, last - length);
  return { from: start, to: start + length };
}

/** The window on the screen, or that of an earlier view. */
export function shownPeriod({ period, tail } = state.view) {
  const last = state.shown?.timeline?.last_s ?? 0;
  return fitted(period ?? { from: tail ? last - tail : 0, to: last });
}

/** The change that shows a period. @param {Period} wanted @returns {Partial<View>} */
export function viewOfPeriod(wanted) {
  const { first_s: first = 0, last_s: last = 0 } = state.shown?.timeline ?? {};
  return { period: wanted.to - wanted.from >= (last - first) * 0.9999 ? null : fitted(wanted), tail: 0 };
}

/** A URL may name a time that the run doesn't have, and a live run's oldest samples go. */
export function fitView() {
  const { view: { period }, shown } = state;
  const timeline = shown?.timeline;

  if (!period || !timeline || isBehind("timeline") || timeline.last_s <= timeline.first_s) return;
  const slack = (period.to - period.from) / 100;
  if (period.from < timeline.first_s - slack || period.to > timeline.last_s + slack) adopt({ ...state.view, ...viewOfPeriod(period) });
}

/** @param {() => void} redraw */
export async function startState(redraw) {
  onChange = redraw;
  addEventListener("popstate", () => {
    const view = revisitedView(state.view);
    adopt(view.run < state.runs.length ? view : { ...view, run: 0 });
  });
  if (state.view.run) { // the list says whether there is such a run
    await overLink(async (source) => {
      const { runs = [] } = await source.view({ ...state.view, run: 0 }, 1, [], {});
      if (state.view.run >= runs.length) state.view = { ...state.view, run: 0 };
    });
  }
  catchUp();
  poll();
}
