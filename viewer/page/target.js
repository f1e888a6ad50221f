// From a finding or a row of wall time to its time, its rows and its code.
import { byId } from "./dom.js";
import { revealMatch } from "./flame.js";
import { HANG_KINDS } from "./hang.js";
import { changeView, shownPeriod, state, viewOfPeriod } from "./state.js";

const MEMORY_KINDS = ["near_memory_limit", "oom_killed", "memory_growth"];
const WORTH_KEEPING = 0.25; // of its busiest slice: a stretch goes on while it has more than that
const MARGIN = 0.05;

/**
 * The wall time that a target stands for. Each further condition holds only if it leaves some.
 * @param {Flame} flame @param {Target} target
 */
function spotsOf({ spots, stacks, frames }, { kind, operator, state: wanted = kind, on, functions, ranks = [] }) {
  /** @type {boolean[]} */
  const callsIt = [];
  for (const [caller, frame] of stacks) callsIt.push(frames[frame].name === functions?.[0]?.name || callsIt[caller ?? -1]);
  /** @type {((spot: Spot) => boolean)[]} */
  const conditions = [(spot) => spot.state === wanted, (spot) => on !== null && spot.on === on, (spot) => callsIt[spot.stack ?? -1]];
  const ofRanks = spots.filter(({ rank }) => rank !== null && ranks.includes(rank));
  const all = ofRanks.length ? ofRanks : spots.filter((spot) => spot.kind === "wall");

  return conditions.reduce((kept, condition) => (kept.some(condition) ? kept.filter(condition) : kept),
    all.filter((spot) => operator === null || spot.operator === operator));
}

/** The stretch in which they are densest. @param {number[]} edges @param {Spot[]} spots @returns {Period | null} */
function busiestStretch(edges, spots) {
  const seconds = edges.slice(1).map(() => 0);
  const lengthOf = (/** @type {number} */ slice) => edges[slice + 1] - edges[slice];
  let [best, most, sum, start] = [/** @type {Period | null} */ (null), 0, 0, 0];

  for (const { times } of spots) for (let at = 0; at < times.length; at += 2) seconds[times[at]] += times[at + 1] / 1e6;
  const least = WORTH_KEEPING * Math.max(...seconds.map((each, slice) => each / lengthOf(slice) || 0));
  for (const [slice, each] of seconds.entries()) {
    if (sum <= 0) [sum, start] = [0, slice];
    sum += each - least * lengthOf(slice);
    if (sum > most) [most, best] = [sum, { from: edges[start], to: edges[slice + 1] }];
  }
  return best;
}

/** @param {Target} target */
export function goTo(target) {
  const { flame, summary } = state.shown ?? {};
  const spots = flame ? spotsOf(flame, target) : [];
  const isOfMemory = MEMORY_KINDS.includes(target.kind ?? "");
  const [peak, { from, to }] = [summary?.memory.peak_time_s, shownPeriod()];
  const aroundPeak = peak != null && target.kind !== "memory_growth" ? { from: peak - (to - from) / 8, to: peak + (to - from) / 8 } : null;
  const stretch = isOfMemory ? aroundPeak : flame && busiestStretch(flame.edges_s, spots);
  const margin = stretch ? MARGIN * (stretch.to - stretch.from) : 0;
  const [rank, ...others] = state.shown?.run?.rank === null ? target.ranks ?? [] : [];
  // A hang is between operators, so all their rows stay.
  const ofOperator = target.operator === null || HANG_KINDS.includes(target.kind ?? "") ? "" : `operator ${target.operator}`;

  changeView({
    ...stretch && viewOfPeriod({ from: Math.max(from, stretch.from - margin), to: Math.min(to, stretch.to + margin) }),
    filter: rank === undefined || others.length ? ofOperator : `rank ${rank}`,
    heat: isOfMemory ? "memory.rss" : "activity",
    flame: spots.length ? "" : "both",
    search: target.functions?.[0]?.name ?? "",
  }, "step");
  if (target.functions?.length && state.shown?.run?.has_stacks) revealMatch();
  else byId("timeline").scrollIntoView({ block: "nearest" });
}
