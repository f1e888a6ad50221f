// Data from the server, which reduces each window to what the screen can show.
import { clamp } from "./format.js";

const WIDTH_MAX = 4096;
const SPANS_A_PIXEL = 4;
const LONGEST_SPANS = 256;

/** The server answered, and said no. */
export class Refusal extends Error {}

/** @param {number} seconds */
function nanoseconds(seconds) {
  return `${Math.round(seconds * 1e9)}ns`;
}

/** @param {string} route @param {object} given */
async function ask(route, given) {
  const query = new URLSearchParams({ token: new URLSearchParams(location.search).get("token") ?? "" });
  for (const [name, value] of Object.entries(given)) if (value !== undefined) query.set(name, String(value));
  const reply = await fetch(`api/${route}?${query}`, { cache: "no-store" });
  if (reply.status >= 400 && reply.status <= 500) throw new Refusal((await reply.text()).trim());
  return reply.json();
}

/** @type {Source} */
export const serverSource = {
  isCopy: false,
  job: () => ask("cluster", {}),
  last: () => ask("last", {}),
  view({ run, period, tail, filter, heat, spans, rows, lanes }, pixels, parts, known) {
    const width = clamp(Math.round(pixels), 1, WIDTH_MAX);
    const limit = spans === "criticality" ? LONGEST_SPANS : Math.max(lanes, SPANS_A_PIXEL * width);
    const ends = period && { from: nanoseconds(period.from), to: nanoseconds(period.to) };
    return ask("view", { run, ...ends, tail: nanoseconds(tail), width, filter, heat, spans, rows, lanes, limit, parts, ...known });
  },
};
