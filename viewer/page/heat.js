// Heat maps: of processes with their threads below them, and of the machine's CPUs.
import { HEAT_NAMES } from "./address.js";
import { element, swatch, themed } from "./dom.js";
import { clamp, valueText } from "./format.js";
import { coveredText, digests, drawRowLabel, peakOf } from "./frame.js";

const HEAT_ROW = 15;
const CPUS_HEIGHT = 480;
const SHADES = 32;

/** The colours from nothing to the top of the scale. */
export function heatShades() {
  const [low, high] = ["heat-low", "heat-high"].map((name) =>
    [1, 3, 5].map((at) => parseInt(themed(name).slice(at, at + 2), 16)));
  const shades = Array.from({ length: SHADES + 1 }, (_, shade) =>
    `rgb(${low.map((part, at) => Math.round(part + (high[at] - part) * shade / SHADES))})`);
  return (/** @type {number} */ share) => shades[Math.min(SHADES, Math.ceil(share * SHADES))];
}

/** @param {string} low @param {string} high */
export function heatLegend(low, high) {
  return element("span", low, swatch(`linear-gradient(to right, ${themed("heat-low")}, ${themed("heat-high")})`, "ramp"), high);
}

/**
 * A worker has its parent's command, so an operator's own name comes first.
 * @param {Subject} task @param {Subject[]} all The rows beside it.
 */
export function taskLabel({ scope, id, parent, name, title, operator }, all = []) {
  const isInner = scope === "thread" && all.some((each) => each.scope === "process" && each.id === parent);
  const own = title?.replace(/\S*\/(?=\S)/g, "") ?? name;
  return { name: operator && operator !== name && !isInner ? `${operator}: ${own}` : own, id: String(id), isInner };
}

/**
 * In order of birth, so that rows stay put. A lone main thread would repeat its process's row.
 * @template {Subject} Row @param {Row[]} rows
 */
export function inFamilies(rows) {
  /** @type {Map<number, Row[]>} */
  const families = new Map();

  for (const row of [...rows].sort((a, b) => a.uid - b.uid)) {
    const pid = row.scope === "thread" ? row.parent : row.id;
    const family = families.get(pid) ?? [];
    family[row.scope === "process" && family[0]?.scope !== "process" ? "unshift" : "push"](row);
    families.set(pid, family);
  }
  return [...families.values()].flatMap((family) => {
    const [first, second] = family;
    const repeats = family.length === 2 && first.scope === "process" && second.scope === "thread"
      && second.id === first.id && second.name === first.name;
    return repeats ? [first] : family;
  });
}

/** @param {CanvasRenderingContext2D} pen @param {(string | null)[]} colors @param {number} y @param {number} height */
export function drawStripe(pen, colors, y, height) {
  for (let start = 0, x = 1; x <= colors.length; x++) {
    const color = colors[start];
    if (colors[x] === color) continue;
    if (color) {
      pen.fillStyle = color;
      pen.fillRect(start, y + 1, x - start, height > 4 ? height - 1 : height);
    }
    start = x;
  }
}

/**
 * @param {Frame} frame @param {string} title @param {Series[]} rows @param {number} rowHeight
 * @param {(row: Series) => {name: string, id: string, isInner: boolean}} labelOf
 * @returns {Panel}
 */
function heatPanel(frame, title, rows, rowHeight, labelOf) {
  const { unit, metric } = rows[0];
  const values = rows.map((row) => digests(frame, row));
  const top = unit === "percent" ? 100 : peakOf(values) || 1;
  const metricName = HEAT_NAMES.get(metric) ?? metric;

  return {
    key: rows[0].scope === "cpu" ? "cpus" : "heat", title, height: rows.length * rowHeight + 2, rowHeight,
    legend: [heatLegend(rows[0].scope === "cpu" ? "0" : `${metricName}, at its highest in each pixel: 0`, valueText(top, unit))],
    draw(pen) {
      const shadeOf = heatShades();
      rows.forEach((row, place) => {
        if (place % Math.ceil(HEAT_ROW / rowHeight) === 0) drawRowLabel(pen, frame, place * rowHeight + 0.6 * HEAT_ROW, labelOf(row));
        drawStripe(pen, values[place].map((digest) => digest && shadeOf(digest.max / top)), place * rowHeight, rowHeight);
      });
    },
    tip(x, y) {
      const place = Math.floor(y / rowHeight);
      const [row, digest] = [rows[place], values[place]?.[x]];
      return !row ? null : {
        title: labelOf(row).name,
        rows: [
          ...x < 0 ? [] : [
            { label: metricName, value: digest ? valueText(digest.mean, unit) : "no sample" },
            ...digest && digest.max > digest.mean ? [{ label: "peak", value: valueText(digest.max, unit) }] : [],
            { label: "time", value: coveredText(frame, x) },
          ],
          { label: row.scope, value: row.scope === "thread" ? `${row.id} of process ${row.parent}` : String(row.id) },
        ],
      };
    },
  };
}

/** @param {Frame} frame @param {OfferMore} offerMore @returns {Panel[]} */
export function heatPanels(frame, offerMore) {
  const rows = inFamilies(frame.data.rows);
  if (rows.length === 0) return [];
  const panel = heatPanel(frame, "Processes and threads", rows, HEAT_ROW, (row) => taskLabel(row, rows));

  return [{
    ...panel,
    legend: [...panel.legend, ...offerMore("rows", frame.data.rows.length, frame.data.rows_left_out)],
    pick: (_, y) => rows[Math.floor(y / HEAT_ROW)]?.id.toString(),
  }];
}

/** @param {Frame} frame @returns {Panel[]} */
export function cpuPanels(frame) {
  const rows = [...frame.data.cpus].sort((a, b) => a.id - b.id);
  const rowHeight = clamp(Math.floor(CPUS_HEIGHT / rows.length), 2, HEAT_ROW);
  return rows.length ? [heatPanel(frame, "Each CPU", rows, rowHeight, ({ id }) => ({ name: `CPU ${id}`, id: "", isInner: false }))] : [];
}
