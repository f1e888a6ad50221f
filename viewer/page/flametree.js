// A flame's spots as a tree of calls, and as a list of functions.
import { filteredRank, matcher } from "./filter.js";

/** @param {Spot} spot */
function spotSeconds({ times }) {
  let microseconds = 0;
  for (let at = 1; at < times.length; at += 2) microseconds += times[at];
  return microseconds / 1e6;
}

/** @param {Flame} flame @param {string} mode @param {string} filter */
export function chosenSpots({ spots }, mode, filter) {
  const [matches, rank] = [matcher(filter), filteredRank(filter)];
  const isOfOperator = (/** @type {Spot} */ { operator }) => matches({ name: operator ?? "", operator });

  if (mode === "wall") return spots.filter((spot) => (rank === null ? spot.kind === "wall" && isOfOperator(spot) : spot.rank === rank));
  return spots.filter((spot) => (spot.kind === "picked" || (spot.kind === "threads" && isOfOperator(spot)))
    && (mode === "both" || (spot.state === "running") === (mode === "running")));
}

/** Spots of wall time, as a summary's rows would have them. @param {Spot[]} spots @returns {WallRow[] | null} */
export function wallRowsOf(spots) {
  /** @type {Map<string, WallRow>} */
  const rows = new Map();
  let total = 0;

  for (const spot of spots.filter((each) => spotSeconds(each) > 0)) {
    const key = JSON.stringify([spot.operator, spot.state, spot.on]);
    const row = rows.get(key) ?? { ...spot, wall_s: 0, percent: 0, through: [], inferred: false, functions: null };
    rows.set(key, row);
    row.wall_s += spotSeconds(spot);
    total += spotSeconds(spot);
  }
  if (total === 0) return null;
  return [...rows.values()].map((row) => ({ ...row, percent: 100 * row.wall_s / total })).sort((a, b) => b.wall_s - a.wall_s);
}

/** @param {FlameNode | null} parent @param {string} key @param {string} name @param {Partial<FlameNode>} [more] @returns {FlameNode} */
function childOf(parent, key, name, more) {
  const node = parent?.children.get(key) ?? { key, name, parent, children: new Map(), seconds: 0, other: 0, lines: new Map(), ...more };
  parent?.children.set(key, node);
  return node;
}

/**
 * A function is one node whatever its line. Code with no symbols is one for each library.
 * @param {FlameNode} caller @param {FlameFrame} frame @param {boolean} foldsLibraries
 */
function calleeOf(caller, frame, foldsLibraries) {
  const key = `${frame.name}\n${frame.file}`;
  const folds = (foldsLibraries && caller.frame && !caller.frame.own && !frame.own) || (caller.key === key && frame.name === frame.file);
  return folds ? caller : childOf(caller, key, frame.name, { frame });
}

/** @param {FlameNode} root @param {Flame} flame @param {Spot[]} spots @param {"seconds" | "other"} side @param {boolean} foldsLibraries */
function addSpots(root, { stacks, frames }, spots, side, foldsLibraries) {
  for (const spot of spots) {
    const seconds = spotSeconds(spot);
    if (seconds === 0) continue;
    const path = [];
    for (let stack = spot.stack; stack !== null; stack = stacks[stack][0]) path.push(frames[stacks[stack][1]]);
    let node = childOf(root, spot.operator ?? "", spot.operator ?? "(nobody)");
    for (const frame of path.reverse()) {
      const callee = calleeOf(node, frame, foldsLibraries);
      const { line } = frame;
      if (callee !== node && side === "seconds" && line !== null) callee.lines.set(line, (callee.lines.get(line) ?? 0) + seconds);
      node = callee;
    }
    if (spot.state !== "running") node = childOf(node, spot.state, `[${spot.state}]`, { state: spot.state });
    for (let each = /** @type {FlameNode | null} */ (node); each; each = each.parent) each[side] += seconds;
  }
}

/** @param {Flame} flame @param {Flame | undefined} other @param {string} mode @param {View} view */
export function flameTree(flame, other, mode, { filter, frames }) {
  const root = childOf(null, "", "all");

  addSpots(root, flame, chosenSpots(flame, mode, filter), "seconds", frames === "own");
  if (other) addSpots(root, other, chosenSpots(other, mode, filter), "other", frames === "own");
  return root;
}

/** The widest first. @param {FlameNode} node */
export function calleesOf(node) {
  return [...node.children.values()].filter(({ seconds }) => seconds > 0).sort((a, b) => b.seconds - a.seconds);
}

/** The outermost nodes that pass. @param {FlameNode} node @param {(node: FlameNode) => boolean} passes @returns {FlameNode[]} */
export function outermost(node, passes) {
  return passes(node) ? [node] : calleesOf(node).flatMap((child) => outermost(child, passes));
}

/** Each function's time with what it called, where recursion counts once, and without. @param {FlameNode} root */
export function functionRows(root) {
  /** @type {Map<string, {frame: FlameFrame, seconds: number, other: number, self: number, open: number}>} */
  const rows = new Map();

  (function visit(/** @type {FlameNode} */ node) {
    const row = node.frame && (rows.get(node.key) ?? { frame: node.frame, seconds: 0, other: 0, self: 0, open: 0 });
    if (row) {
      rows.set(node.key, row);
      row.self += [...node.children.values()].reduce((left, child) => left - (child.frame ? child.seconds : 0), node.seconds);
      if (row.open++ === 0) [row.seconds, row.other] = [row.seconds + node.seconds, row.other + node.other];
    }
    node.children.forEach(visit);
    if (row) row.open--;
  })(root);
  return [...rows.values()];
}
