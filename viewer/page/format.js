// Numbers as people read them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
/** @type {[number, string][]} */
const SHORT_TIME_UNITS = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];
const CLOCK_STEPS_S = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
export const NO_FIGURE = "–";

/** @param {number} value */
function threeDigits(value) {
  return String(Number(value >= 100 ? value.toFixed(0) : value.toPrecision(3)));
}

/** @param {Figure | undefined} count */
export function countText(count) {
  return count == null ? NO_FIGURE : count.toLocaleString("en-US", { maximumFractionDigits: 2 });
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${countText(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** @param {Figure | undefined} bytes */
export function bytesText(bytes) {
  if (bytes == null) return NO_FIGURE;
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, BYTE_UNITS.length - 1);
  return `${threeDigits(bytes / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** @param {Figure | undefined} percent */
export function percentText(percent) {
  return percent == null ? NO_FIGURE : `${Number(percent.toFixed(percent < 10 ? 1 : 0))}%`;
}

/** @param {Figure | undefined} seconds */
export function durationText(seconds) {
  if (seconds == null) return NO_FIGURE;
  const whole = Math.round(seconds);
  if (whole >= 3600) return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
  if (whole >= 120) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  const [size, name] = SHORT_TIME_UNITS.find(([each]) => seconds >= each) ?? [1, "s"];
  return `${threeDigits(seconds / size)} ${name}`;
}

/** As "decode (transforms.py:40)". @param {Code} code */
export function codeText({ name, file, line }) {
  return file && file !== name ? `${name} (${file}${line === null ? "" : `:${line}`})` : name;
}

/** @param {number} value @param {string} unit A series' unit. */
export function valueText(value, unit) {
  if (unit === "percent") return percentText(value);
  if (unit === "bytes") return bytesText(value);
  if (unit.startsWith("bytes")) return `${bytesText(value)}/s`;
  if (unit === "watts") return `${threeDigits(value)} W`;
  return unit === "count" ? countText(value) : `${countText(value)} ${unit}`;
}

/**
 * A time on the axis, with the digits that tell `precision` apart.
 * @param {number} seconds @param {number} precision
 * @param {number} latest The last time that is written beside it, which picks the style.
 */
export function momentText(seconds, precision, latest) {
  const [size, name] = SHORT_TIME_UNITS.find(([each]) => latest >= each) ?? [1, "s"];
  const decimals = clamp(Math.ceil(-Math.log10(precision / size) - 1e-6), 0, 9);
  if (latest < 120) return `${(seconds / size).toFixed(decimals)} ${name}`;

  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const parts = [Math.floor(Number(whole) / 3600), Math.floor(Number(whole) / 60) % 60, Number(whole) % 60];
  const clock = parts.map((part, place) => String(part).padStart(place ? 2 : 1, "0")).join(":");
  return fraction ? `${clock}.${fraction}` : clock;
}

/** @param {Period} period */
export function periodText({ from, to }, precision = (to - from) / 100) {
  return `${momentText(from, precision, to)} to ${momentText(to, precision, to)}`;
}

/** The least of 1, 2, 5, 10, 20… that is at least `least`. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
}

/** @param {Period} period @param {number} most */
export function timeTicks({ from, to }, most) {
  const least = Math.max(1e-9, (to - from) / most);
  const step = least <= 10 ? roundStep(least)
    : CLOCK_STEPS_S.find((each) => each >= least) ?? 86400 * roundStep(least / 86400);
  const first = Math.ceil(from / step);
  return Array.from({ length: clamp(Math.floor(to / step) - first + 1, 0, most + 1) }, (_, place) => {
    const time = Math.abs((first + place) * step);
    return { time, label: momentText(time, step, to) };
  });
}

/** `low` wins when the bounds cross. @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
