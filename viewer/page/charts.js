// The charts. Areas stack their means. A line spans each pixel's least and greatest value, so that
// no spike is lost.
import { element, operatorColor, paletteColor, stateColor, swatch, themed } from "./dom.js";
import { roundStep, valueText } from "./format.js";
import { coveredText, digests, drawTimeGrid, peakOf } from "./frame.js";

/**
 * @typedef {object} Trace
 * @property {string} label
 * @property {string} color
 * @property {"area" | "line" | "total" | "limit"} style A total is a line behind the areas.
 * @property {string} unit
 * @property {(Digest | null)[]} values
 * @property {number} [whole] What the scale must reach, so that a small share looks small.
 */

const CHART_PADDING = 7;
const LIMIT_HEADROOM = 4; // a limit further above the peak would flatten the chart

/** @param {Frame} frame @param {string} scope */
function tracer(frame, scope) {
  /** @param {string} metric @param {string} label @param {string} color @param {Trace["style"]} style @returns {Trace[]} */
  return (metric, label, color, style) => frame.data.series
    .filter((series) => series.scope === scope && series.metric === metric)
    .map((series) => ({ label, color, style, unit: series.unit, values: digests(frame, series) }));
}

/** @param {Trace} trace @param {(value: number, x: number) => number} change @returns {Trace} */
function mapped(trace, change) {
  const values = trace.values.map((each, x) =>
    each && { mean: change(each.mean, x), min: change(each.min, x), max: change(each.max, x) });
  return { ...trace, values };
}

/** @param {Trace} trace */
function isEverAboveZero(trace) {
  return peakOf([trace.values]) > 0;
}

/** @param {Frame} frame @returns {Trace[]} */
function cpuTraces(frame) {
  const tree = tracer(frame, "tree");
  const total = tree("cpu.total", "total", themed("soft"), "total");
  /** @type {Trace[]} */
  const operators = frame.data.series
    .filter((series) => series.scope === "operator")
    .map((series) => ({
      label: series.name, color: operatorColor(series.name), style: "area", unit: series.unit, values: digests(frame, series),
    }));
  const rest = tree("cpu.total", "the rest", themed("neutral"), "area").map((trace) => mapped(trace, (_, x) =>
    Math.max(0, operators.reduce((left, each) => left - (each.values[x]?.mean ?? 0), trace.values[x]?.mean ?? 0))));
  const limit = tree("limit.cpus", "limit", themed("danger"), "limit")
    .map((trace) => ({ ...mapped(trace, (cores) => 100 * cores), unit: "percent" }));

  return [...operators, ...rest.filter((trace) => peakOf([trace.values]) >= 1), ...total, ...limit];
}

/** @param {Frame} frame @returns {[string, Trace[]][]} */
function treeCharts(frame) {
  const tree = tracer(frame, "tree");
  return [
    ["CPU", cpuTraces(frame)],
    ["Memory", [
      ...tree("memory.needed", "needed", paletteColor(2), "area"),
      ...tree("memory.rss", "RSS, summed", themed("soft"), "line"),
      ...tree("memory.swap", "swap", paletteColor(1), "line").filter(isEverAboveZero),
      ...tree("limit.memory", "limit", themed("danger"), "limit"),
    ]],
    ["Queued", [
      ...tree("cpu.wait", "for a CPU", stateColor("queued"), "area"),
      ...tree("cgroup.throttled", "throttled", paletteColor(3), "line").filter(isEverAboveZero),
    ]],
    ["I/O", [
      ...tree("io.read", "read from storage", paletteColor(0), "area"),
      ...tree("io.write", "pages dirtied", paletteColor(1), "area"),
      ...tree("io.read_all", "all reads", paletteColor(5), "line"),
      ...tree("io.write_all", "all writes", paletteColor(3), "line"),
    ]],
    ["Network", [
      ...tree("network.received", "received", paletteColor(0), "area"),
      ...tree("network.sent", "sent", paletteColor(1), "area"),
    ]],
  ];
}

/** Where the chains of waits ended. @param {Frame} frame @returns {Trace[]} */
function wallTraces(frame) {
  return frame.data.series
    .filter(({ scope, metric }) => scope === "tree" && metric.startsWith("wall."))
    .map((series) => {
      const label = series.metric.slice("wall.".length);
      return { label, color: stateColor(label), style: "area", unit: series.unit, values: digests(frame, series), whole: 100 };
    });
}

/** @param {Frame} frame @returns {[string, Trace[]][]} */
function machineCharts(frame) {
  const system = tracer(frame, "system");
  return [
    ["Machine's CPU", [
      ...system("cpu.user", "user", paletteColor(0), "area"),
      ...system("cpu.system", "system", paletteColor(1), "area"),
      ...system("cpu.iowait", "I/O wait", paletteColor(3), "area"),
      ...system("cpu.steal", "stolen", paletteColor(4), "area"),
    ]],
    ["Machine's memory", [
      ...system("memory.used", "used", paletteColor(2), "area"),
      ...system("memory.total", "total", themed("danger"), "limit"),
    ]],
    ["Runnable tasks", [
      ...system("sched.running", "runnable", paletteColor(4), "area"),
      ...system("cpu.online", "CPUs", themed("danger"), "limit"),
    ]],
    ["I/O pressure", system("pressure.io", "some task stalled", paletteColor(1), "area")],
  ];
}

/** @param {Frame} frame @returns {[string, Trace[]][]} */
function gpuCharts(frame) {
  const each = (/** @type {string} */ metric) => {
    const devices = frame.data.series.filter((series) => series.scope === "gpu" && series.metric === metric);
    return devices.map((series) => /** @type {Trace} */ ({
      label: `GPU ${series.id}`, color: paletteColor(series.id), style: devices.length > 1 ? "line" : "area",
      unit: series.unit, values: digests(frame, series), whole: series.unit === "percent" ? 100 : 0,
    }));
  };
  const totals = tracer(frame, "gpu")("gpu.memory.total", "total", themed("danger"), "limit");
  return [
    ["GPU", each("gpu.utilization")],
    ["GPU memory", [...each("gpu.memory.used"), ...totals.slice(0, 1)]],
    ["GPU power", each("gpu.power")],
  ];
}

/** The top of the scale, and the step between its lines. @param {Trace[]} traces @param {number} lines */
function scaleOf(traces, lines) {
  const areas = traces.filter((trace) => trace.style === "area");
  const stacked = traces[0].values.map((_, x) => areas.reduce((sum, area) => sum + (area.values[x]?.mean ?? 0), 0));
  const peak = Math.max(...stacked, peakOf(traces.filter((trace) => trace.style !== "limit").map((trace) => trace.values)));
  const limit = peakOf(traces.filter((trace) => trace.style === "limit").map((trace) => trace.values));
  const { unit, whole = 0 } = traces[0];
  const floor = unit.startsWith("bytes") ? 1024 : unit === "percent" ? 10 : 2;
  const top = Math.max(floor, whole, peak, limit <= LIMIT_HEADROOM * peak ? limit : 0);
  const step = unit.startsWith("bytes") ? 2 ** Math.ceil(Math.log2(top / lines)) : roundStep(top / lines);

  return { top: top * 1.04, step };
}

/**
 * Fills each pixel between two heights.
 * @param {CanvasRenderingContext2D} pen @param {Trace} trace
 * @param {(digest: Digest, x: number) => [number, number] | null} extent
 */
function fillPixels(pen, trace, extent, alpha = 1) {
  pen.fillStyle = trace.color;
  pen.globalAlpha = alpha;
  let [start, top, bottom] = [0, 0, 0];
  for (let x = 0; x <= trace.values.length; x++) {
    const digest = trace.values[x];
    const ends = (digest && extent(digest, x)) ?? [0, 0];
    if (ends[0] === top && ends[1] === bottom) continue;
    if (bottom > top) pen.fillRect(start, top, x - start, bottom - top);
    [start, top, bottom] = [x, ...ends];
  }
  pen.globalAlpha = 1;
}

/** @param {CanvasRenderingContext2D} pen @param {Trace[]} traces @param {(value: number) => number} yOf */
function drawTraces(pen, traces, yOf) {
  const areas = traces.filter((trace) => trace.style === "area");
  const stack = traces[0].values.map(() => 0);
  const drawLines = (/** @type {Trace["style"]} */ wanted) => {
    for (const trace of traces.filter(({ style }) => style === wanted)) {
      fillPixels(pen, trace, ({ min, max }, x) => {
        const before = trace.values[x - 1] ?? { min, max };
        return [Math.round(yOf(Math.max(max, before.min))) - 1, Math.round(yOf(Math.min(min, before.max))) + (areas.length ? 0 : 1)];
      }, areas.length ? 0.6 : 1);
    }
  };

  drawLines("total");
  for (const area of areas) fillPixels(pen, area, ({ mean, max }) => [yOf(max), yOf(mean)], 0.4);
  for (const area of areas) {
    fillPixels(pen, area, ({ mean }, x) => {
      stack[x] += mean;
      return [Math.round(yOf(stack[x])), Math.round(yOf(stack[x] - mean))];
    });
  }
  drawLines("line");
  for (const trace of traces.filter(({ style }) => style === "limit")) {
    fillPixels(pen, trace, ({ max }, x) => (x % 9 < 6 ? [Math.round(yOf(max)) - 1, Math.round(yOf(max)) + 0.5] : null));
  }
}

/** @param {Trace} trace */
function legendEntry({ label, color, style, unit, values }) {
  const text = style === "limit" ? `${label} ${valueText(peakOf([values]), unit)}` : label;
  return element("span", swatch(color, style === "area" ? undefined : "line"), text);
}

/** @param {Trace} trace @param {number} x @returns {TipRow[]} */
function traceTip({ label, color, unit, values }, x) {
  const digest = values[x];
  if (!digest) return [];
  const [min, mean, max] = [digest.min, digest.mean, digest.max].map((value) => valueText(value, unit));
  return [{ label, color, value: min === max ? mean : `${mean} (${min} to ${max})` }];
}

/** @param {Frame} frame @param {string} title @param {Trace[]} traces @param {number} height @returns {Panel} */
function chartPanel(frame, title, traces, height) {
  const { top, step } = scaleOf(traces, Math.floor(height / 20));
  const yOf = (/** @type {number} */ value) => height - CHART_PADDING - value / top * (height - 2 * CHART_PADDING);

  return {
    key: title, title, height,
    legend: traces.map(legendEntry),
    draw(pen) {
      drawTimeGrid(pen, frame, yOf(0));
      pen.textAlign = "right";
      for (let value = 0; value <= top; value += step) {
        pen.fillStyle = themed("line");
        pen.fillRect(0, Math.round(yOf(value)), frame.width, 1);
        pen.fillStyle = themed("soft");
        pen.fillText(value ? valueText(value, traces[0].unit) : "0", -8, yOf(value) + 1);
      }
      drawTraces(pen, traces, yOf);
    },
    tip(x) {
      const rows = traces.flatMap((trace) => traceTip(trace, x));
      return rows.length ? { title: `${title}, ${coveredText(frame, x)}`, rows } : null;
    },
  };
}

/** Those that lead the timeline, and the rest. @param {Frame} frame @returns {Panel[][]} */
export function chartPanels(frame) {
  const hasJob = frame.data.series.some(({ scope }) => scope === "tree" || scope === "operator");
  const [cpu, ...others] = hasJob ? treeCharts(frame) : machineCharts(frame);
  /** @type {[string, Trace[]][][]} */
  const groups = [[["Wall time", wallTraces(frame)], cpu], [...gpuCharts(frame), ...others]];

  return groups.map((charts) => charts
    .filter(([, traces]) => traces.some(({ style }) => style !== "limit"))
    .map(([title, traces]) => chartPanel(frame, title, traces, title === cpu[0] ? 96 : title === others[0][0] ? 64 : 48)));
}
