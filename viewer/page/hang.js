// A hang: who waits for whom, as a chain or a cycle, and where each is stuck.
import { button, element, isOpened, openButton, stateColor, swatch } from "./dom.js";
import { codeText, counted, durationText } from "./format.js";
import { changeView } from "./state.js";

export const HANG_KINDS = ["deadlock", "stalled"];
const [HUNG_GROUPS, HUNG_THREADS, HUNG_FRAMES] = [5, 4, 3];

/** Each chain runs from a group that nobody waits for, and ends or comes back. @param {HungGroup[]} groups */
function chainsOf(groups) {
  const byTid = new Map(groups.flatMap((group) => group.threads.map(({ tid }) => [tid, group])));
  const nextOf = (/** @type {HungGroup} */ { threads }) => byTid.get(threads.find((each) => each.waits_for !== null)?.waits_for ?? -1);
  const awaited = new Set(groups.map(nextOf));
  const seen = new Set();

  return [...groups.filter((group) => nextOf(group) && !awaited.has(group)), ...groups].flatMap((first) => {
    /** @type {HungGroup[]} */
    const links = [];
    /** @type {HungGroup | undefined} */
    let next = first;
    for (; next && !seen.has(next); next = nextOf(next)) {
      seen.add(next);
      links.push(next);
    }
    return links.length ? [{ links, end: next }] : [];
  });
}

/** @param {HungThread} thread */
function hungThread({ pid, tid, name, waits_for: waitsFor }) {
  const who = tid === pid ? `pid ${pid}` : `thread ${tid}${name ? ` (${name})` : ""}`;
  return element("span", button("link", () => changeView({ filter: String(tid) }, "step"), who),
    waitsFor === null ? "" : ` waits for ${waitsFor}`);
}

/** A short stack has its innermost frames and the user's innermost. @param {HungGroup} group @param {Set<Words>} ownPaths */
function hungGroup({ state: name, blocked_in: blockedIn, on, since_s: since, threads, frames }, ownPaths) {
  const key = `hung ${threads[0].tid}`;
  const own = frames.findIndex(({ path }) => ownPaths.has(path));
  const listed = isOpened(key) ? frames : frames.filter((_, at) => at < HUNG_FRAMES - Number(own >= HUNG_FRAMES) || at === own);
  const who = threads.slice(0, isOpened(key) ? Infinity : HUNG_THREADS);
  const what = [`${name}${blockedIn ? ` (${blockedIn === "running" ? "spinning" : blockedIn})` : ""}`, on && `on ${on}`,
    since !== null && `for ${durationText(since)}`].filter(Boolean).join(", ");

  return element("li.hung",
    element("p", swatch(stateColor(name)), element("b", threads[0].operator ?? "thread"),
      threads.length > 1 ? ` ×${threads.length}` : "", ` ${what}`),
    element("p.who.soft", ...who.map(hungThread)),
    ...listed.map((frame) => element(ownPaths.has(frame.path) ? "code.own" : "code", codeText(frame))),
    frames.length > HUNG_FRAMES || threads.length > HUNG_THREADS ? openButton(key, counted(frames.length, "frame")) : "");
}

/**
 * A brief stall is no hang, so a finding or a deadlock must say that it is.
 * @param {Report} report @param {Finding[]} findings @param {Flame | undefined} flame
 */
export function hangNodes({ hang }, findings, flame) {
  const isHung = findings.some(({ kind }) => HANG_KINDS.includes(kind)) || hang?.groups.some((group) => group.state === "deadlock");
  if (!hang || !isHung) return [];
  const ownPaths = new Set(flame?.frames.filter(({ own, path }) => own && path).map(({ path }) => path));
  const chains = chainsOf(hang.groups);
  const lists = chains.slice(0, isOpened("hang") ? Infinity : HUNG_GROUPS).map(({ links, end }) => element("ol.chain",
    ...links.map((group) => hungGroup(group, ownPaths)),
    end ? element(links.includes(end) ? "li.cycle" : "li.onward",
      `${links.includes(end) ? "↺ a cycle: back to" : "↑"} ${end.threads[0].operator} (${end.threads[0].tid})`) : ""));

  return [element("section.hang", element("h3", `Who waits for whom, at ${durationText(hang.at_s)}`), ...lists,
    chains.length > HUNG_GROUPS ? openButton("hang", chains.length) : "")];
}
