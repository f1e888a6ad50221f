// Lanes of steps, regions and marks, of what ran on devices, and of commands.
import { element, operatorColor, regionColor, themed } from "./dom.js";
import { clamp, counted, countText, durationText, momentText } from "./format.js";
import { drawRowLabel, drawTimeGrid, writeFitted, xOf } from "./frame.js";

const LANE_ROW = 18;
const LABELLED_WIDTH = 28;
const REACH = 4; // pixels from a span at which the pointer still finds it

/** @param {Lane} lane */
function ownerOf({ kind, name, device, pid, tid, depth }) {
  if (kind === "commands") return { name: ["the job", "children", "grandchildren"][depth] ?? `${depth} levels down`, id: "" };
  if (device !== null) return { name: `GPU ${device}`, id: `stream ${tid}` };
  if (kind === "steps") return { name: name ? `${name} steps` : "steps", id: String(pid) };
  return { name: name || "thread", id: String(tid) };
}

/** @param {Lane} lane @param {Span} span */
function spanName(lane, [, , , , , step, name]) {
  return lane.kind === "steps" && step !== null ? `step ${step}` : name;
}

/** A command has its program's colour, as in "big.c (cc1)" or "sleep 1". @param {Lane} lane @param {string} name */
function spanColor({ kind }, name) {
  if (kind === "commands") return operatorColor(/^\S+ \((\S+)\)$/.exec(name)?.[1] ?? name.split(" ")[0]);
  return kind === "steps" ? themed("neutral") : kind === "marks" ? themed("danger") : regionColor(name);
}

/** Its left and right edge, at least a pixel apart. @param {Frame} frame @param {Span} span */
function extentOf(frame, [start, end]) {
  const [left, right] = [xOf(frame, start), xOf(frame, end)];
  if (right < 0 || left > frame.width) return null;
  const x = clamp(Math.round(left), 0, frame.width - 1);
  return [x, clamp(Math.round(right), x + 1, frame.width)];
}

/**
 * Merged spans are as solid as they are busy.
 * @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {Lane} lane @param {number} y
 */
function drawLane(pen, frame, lane, y) {
  for (const span of lane.spans) {
    const extent = extentOf(frame, span);
    if (!extent) continue;
    const [start, end, busy, , count, , name] = span;
    const [left, right] = extent;
    const width = right - left > 3 ? right - left - 1 : right - left;

    pen.fillStyle = spanColor(lane, name);
    pen.globalAlpha = count > 1 && end > start ? 0.4 + 0.6 * busy / (end - start) : 1;
    pen.fillRect(left, y + 1, lane.kind === "marks" ? Math.max(2, width) : width, LANE_ROW - 2);
    pen.globalAlpha = 1;
    if (width >= LABELLED_WIDTH) {
      pen.fillStyle = themed(lane.kind === "steps" ? "text" : "on-span");
      const whole = count > 1 ? counted(count, lane.kind.slice(0, -1)) : spanName(lane, span);
      const text = lane.kind === "steps" && pen.measureText(whole).width > width - 6 ? whole.replace("step ", "") : whole;
      writeFitted(pen, text, left + 4, y + LANE_ROW * 0.55, width - 6);
    }
  }
}

/** @param {Frame} frame @param {Lane} lane @param {number} x */
function nearestSpan(frame, lane, x) {
  let [nearest, least] = [/** @type {Span | null} */ (null), REACH];
  for (const span of lane.spans) {
    const [left, right] = extentOf(frame, span) ?? [Infinity, Infinity];
    const distance = Math.max(0, left - x, x + 1 - right);
    if (distance < least) [nearest, least] = [span, distance];
  }
  return nearest;
}

/** @param {Frame} frame @param {Lane} lane @param {Span} span @returns {Tip} */
function spanTip(frame, lane, span) {
  const [start, end, busy, longest, count, pid] = span;
  const owner = ownerOf(lane);
  const precision = Math.max(1e-9, Math.min(end - start || Infinity, (frame.to - frame.from) / frame.width));
  const place = [
    { label: "starts at", value: momentText(start, precision, frame.to) },
    lane.kind === "commands" ? { label: "pid", value: String(pid) } : { label: owner.name, value: owner.id },
  ];

  if (count === 1) {
    const length = lane.kind === "marks" ? [] : [{ label: lane.kind === "commands" ? "seen for" : "length", value: durationText(longest) }];
    return { title: spanName(lane, span), rows: [...length, ...place] };
  }
  return {
    title: `${counted(count, lane.kind.slice(0, -1))} in ${durationText(end - start)}`,
    rows: [
      { label: `longest: ${spanName(lane, span)}`, value: durationText(longest) },
      { label: "together", value: durationText(busy) },
      ...place,
    ],
  };
}

/** @param {Frame} frame @param {Lanes} all @param {string} title @param {OfferMore} offerMore @returns {Panel[]} */
function panelsOfLanes(frame, { lanes, spans, lanes_left_out: leftOut, spans_left_out: crowded }, title, offerMore) {
  if (lanes.length === 0) return [];
  const noun = lanes[0].kind === "commands" ? "command" : "span";
  const drawn = lanes.reduce((sum, lane) => sum + lane.spans.length, 0);
  const isLongest = frame.view.spans === "criticality" && noun === "span";
  const reduction = isLongest ? `; the ${countText(drawn)} longest are drawn` : ", with neighbours merged";
  const height = lanes.length * LANE_ROW + 2;

  return [{
    key: title, title, height, rowHeight: LANE_ROW,
    legend: [
      element("span", counted(spans, noun), drawn < spans ? reduction : ""),
      ...crowded ? [element("span", `${counted(crowded, noun)} overlapped too deeply to draw`)] : [],
      ...offerMore("lanes", lanes.length, leftOut),
    ],
    draw(pen) {
      drawTimeGrid(pen, frame, height);
      lanes.forEach((lane, place) => {
        const [owner, above] = [ownerOf(lane), place ? ownerOf(lanes[place - 1]) : null];
        const y = (place + 0.55) * LANE_ROW;
        if (owner.name !== above?.name || owner.id !== above.id) drawRowLabel(pen, frame, y, { ...owner, isInner: false });
        else if (lane.kind === "marks") drawRowLabel(pen, frame, y, { name: "marks", id: "", isInner: true });
        drawLane(pen, frame, lane, place * LANE_ROW);
      });
    },
    tip(x, y) {
      const lane = lanes[Math.floor(y / LANE_ROW)];
      const span = lane && nearestSpan(frame, lane, x);
      return span ? spanTip(frame, lane, span) : null;
    },
    pick(x, y) {
      const lane = lanes[Math.floor(y / LANE_ROW)];
      if (lane?.kind === "commands") return x < 0 ? undefined : nearestSpan(frame, lane, x)?.[5]?.toString();
      return lane?.device === null ? String(lane.tid) : undefined;
    },
  }];
}

/** @param {Frame} frame @param {OfferMore} offerMore */
export function lanePanels(frame, offerMore) {
  return panelsOfLanes(frame, frame.data, "Regions and steps", offerMore);
}

/** A Gantt chart, with a group of lanes for each level of the process tree. @param {Frame} frame @param {OfferMore} offerMore */
export function commandPanels(frame, offerMore) {
  return panelsOfLanes(frame, frame.data.commands, "Commands", offerMore);
}
