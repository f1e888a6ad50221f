// What each task did. In a pixel, running and queued have their exact shares of the row's height,
// and the rest has the colour of the wait that it was most often seen in.
import { element, stateColor, swatch, themed } from "./dom.js";
import { durationText, percentText, periodText } from "./format.js";
import { coveredText, digests, drawRowLabel, drawTimeGrid, writeFitted, xOf } from "./frame.js";
import { inFamilies, taskLabel } from "./heat.js";

const TASK_ROW = 17;
const NAMED_WIDTH = 44;
/** A thread may spin in these, which is waiting all the same. */
const SPINNING_STATES = ["collective", "device", "deadlock"];

/** @typedef {{running: number, queued: number, cores: number, wait: Timeline["waits"][0] | undefined}} Doing Shares of the time. */

/** Null where it didn't live. @param {Frame} frame @param {Task} task @returns {(Doing | null)[]} */
function doingsOf(frame, task) {
  const [running, queued] = [task.running, task.queued].map((mean) => digests(frame, { first: task.first, mean }));
  const [left, right] = [Math.floor(xOf(frame, task.start_s)), xOf(frame, task.end_s)];

  return frame.columns.map(([first, end], x) => {
    const cpu = running[x];
    if (!cpu || x < left || x >= Math.max(right, left + 1)) return null;
    // It may have lived for only a part of its first and last column.
    const [from, to] = [frame.data.edges_s[first], frame.data.edges_s[end]];
    const lived = (Math.min(to, task.end_s) - Math.max(from, task.start_s)) / (to - from);
    const [cores, waiting] = [cpu, queued[x]].map((digest) => (digest?.mean ?? 0) / 100 / (lived > 0 ? lived : 1));
    const whole = Math.max(1, cores + waiting);
    const wait = frame.data.waits[task.wait[Math.max(0, Math.floor((first + end - 1) / 2) - task.first)] ?? -1];
    return { running: cores / whole, queued: waiting / whole, cores: cpu.mean / 100, wait };
  });
}

/** From the top down, each state and its share. @param {Doing} doing @returns {[string, number][]} */
function layersOf({ running, queued, wait }) {
  const name = wait?.state ?? "asleep";
  const spun = SPINNING_STATES.includes(name) ? running : 0;
  return [[name, 1 - running - queued + spun], ["queued", queued], ["running", running - spun]];
}

/** @param {Doing["wait"]} wait */
function waitText(wait) {
  return wait ? `${wait.state}${wait.on ? `: ${wait.on}` : ""}` : "asleep";
}

/** Each stretch of pixels in which `same` holds between neighbours. @template T @param {T[]} items @param {(a: T, b: T) => boolean} same */
function* stretchesOf(items, same) {
  for (let start = 0, x = 1; x <= items.length; x++) {
    if (x < items.length && same(items[start], items[x])) continue;
    yield { item: items[start], start, width: x - start };
    start = x;
  }
}

/** @param {CanvasRenderingContext2D} pen @param {(Doing | null)[]} doings @param {number} y */
function drawTask(pen, doings, y) {
  const isSame = (/** @type {Doing | null} */ a, /** @type {Doing | null} */ b) =>
    a?.running === b?.running && a?.queued === b?.queued && a?.wait === b?.wait;
  const mainWaits = doings.map((doing) => (doing && layersOf(doing)[0][1] >= 0.6 ? doing.wait : undefined));

  for (const { item, start, width } of stretchesOf(doings, isSame)) {
    let above = 0;
    for (const [name, share] of item ? layersOf(item) : []) {
      const [top, bottom] = [above, above + share].map((each) => Math.round(each * (TASK_ROW - 2)));
      above += share;
      if (bottom <= top) continue;
      pen.fillStyle = stateColor(name);
      pen.fillRect(start, y + 1 + top, width, bottom - top);
    }
  }
  for (const { item, start, width } of stretchesOf(mainWaits, (a, b) => a === b)) {
    if (!item || width < NAMED_WIDTH) continue;
    pen.fillStyle = themed(stateColor(item.state) === stateColor("asleep") ? "soft" : "on-span");
    writeFitted(pen, waitText(item), start + 4, y + TASK_ROW * 0.53, width - 8);
  }
}

/** @param {Frame} frame @param {Task} task @param {Doing | null | undefined} doing @param {number} x @returns {Tip} */
function taskTip(frame, task, doing, x) {
  const layers = doing ? layersOf(doing).map(([name, share], at) => ({
    label: at ? name : waitText(doing.wait), value: percentText(100 * Math.max(0, share)), color: stateColor(name), share,
  })) : [];

  return {
    title: taskLabel(task).name,
    note: task.scope === "process" ? task.command : null,
    rows: [
      ...layers.filter(({ share }) => share >= 0.005).reverse(),
      ...doing && doing.cores > 1.05 ? [{ label: "CPU, of all its threads", value: percentText(100 * doing.cores) }] : [],
      ...doing ? [{ label: "time", value: coveredText(frame, x) }] : [],
      { label: task.scope, value: task.scope === "thread" ? `${task.id} of process ${task.parent}` : String(task.id) },
      { label: `seen for ${durationText(task.end_s - task.start_s)}`, value: periodText({ from: task.start_s, to: task.end_s }) },
    ],
  };
}

/** @param {Frame} frame @param {OfferMore} offerMore @returns {Panel[]} */
export function taskPanels(frame, offerMore) {
  const tasks = inFamilies(frame.data.tasks.filter((task) => task.running.some((value) => value !== null)));
  if (tasks.length === 0) return [];
  const doings = tasks.map((task) => doingsOf(frame, task));
  const states = new Set(["running", "queued"]);
  const height = tasks.length * TASK_ROW + 2;

  for (const wait of new Set(doings.flat().map((doing) => doing?.wait))) {
    if (wait && stateColor(wait.state) !== stateColor("asleep")) states.add(wait.state);
  }
  return [{
    key: "heat", title: "Processes and threads", height, rowHeight: TASK_ROW,
    legend: [
      ...[...states, "asleep"].map((name) => element("span", swatch(stateColor(name)), name)),
      ...offerMore("rows", frame.data.tasks.length, frame.data.tasks_left_out),
    ],
    draw(pen) {
      drawTimeGrid(pen, frame, height);
      tasks.forEach((task, place) => {
        drawRowLabel(pen, frame, (place + 0.55) * TASK_ROW, taskLabel(task, tasks));
        drawTask(pen, doings[place], place * TASK_ROW);
      });
    },
    tip(x, y) {
      const place = Math.floor(y / TASK_ROW);
      return tasks[place] ? taskTip(frame, tasks[place], doings[place][x], x) : null;
    },
    pick: (_, y) => tasks[Math.floor(y / TASK_ROW)]?.id.toString(),
  }];
}
