// The header and the banners: which run this is, and in what state.
import { byId, control, element, fill } from "./dom.js";
import { countText, durationText } from "./format.js";
import { state } from "./state.js";

/** The state of the page as a whole: its name, its words and its style. @returns {[string, string, string]} */
function stateChip() {
  const { shown, link } = state;
  const run = shown?.run;

  if (link === "unreachable" || link === "refused") return [link, link === "refused" ? "refused" : "server unreachable", ".bad"];
  if (link === "slow") return [link, "waiting for the server", ".warn"];
  if (!run) return shown ? ["unreadable", "unreadable", ".bad"] : ["loading", "reading…", ""];
  const [words, style] = {
    live: ["● live", ".good"],
    growing: ["● still recording", ".good"],
    stopped: ["sampling stopped", ".warn"],
    unfinished: ["unfinished", ".warn"],
    killed: [`killed by signal ${run.signal}`, ".bad"],
    ended: run.exit_code === null ? ["ended", ""] : [`exit ${run.exit_code}`, run.exit_code ? ".bad" : ".good"],
  }[run.state];
  return [run.state, words, style];
}

/** The end of a path says the most, so the folders that all share are left out. @param {Run[]} runs */
function runLabels(runs) {
  const paths = runs.map(({ name }) => name.split("/"));
  let shared = 0;

  while (paths.every((path) => shared < path.length - 1 && path[shared] === paths[0][shared]) && paths.length) shared++;
  return runs.map(({ rank, error }, place) => {
    const [name, ...folders] = paths[place].slice(shared).reverse();
    const folder = folders.length ? ` in ${folders.reverse().join("/")}` : "";
    return `${rank === null ? "" : `rank ${rank}: `}${name}${folder}${error ? " (unreadable)" : ""}`;
  });
}

export function runOptions() {
  return runLabels(state.runs).map((label, place) => new Option(label, String(place)));
}

export function showHeader() {
  const { shown, runs, view } = state;
  const run = shown?.run;
  const title = run?.command.join(" ") || (run?.mode === "system" ? "the machine" : runs[view.run]?.name ?? "");
  const date = new Date(1000 * (run?.start_unix_s ?? 0));
  const [name, words, style] = stateChip();
  const facts = [
    run?.rank != null && `rank ${run.rank}`,
    run?.host,
    date.getFullYear() > 1980 && date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
  ];

  document.body.dataset.state = name;
  byId("title").textContent = byId("title").title = title;
  document.title = title ? `${title} – mssample` : "mssample";
  fill("chips", [words, ...facts], () =>
    [element(`span.chip${style}`, words), ...facts.flatMap((fact) => (fact ? [element("span.chip.fact", fact)] : []))]);
  fill("run", [runs], runOptions);
  byId("run").hidden = runs.length < 2;
  control("run").value = String(view.run);
}

/** What the run lost, as a phrase, or "". @param {Summary} summary */
function lossesText(summary) {
  // A recording keeps what the rings evict, and a timeline says for itself what it lacks.
  return Object.entries({ ...summary.losses, evicted_samples: 0, damaged_chunks: 0, dropped_events: summary.events?.dropped })
    .filter(([, count]) => count)
    .map(([name, count]) => `${name.replaceAll("_", " ")}: ${countText(count)}`)
    .join(", ");
}

function linkText() {
  const { shown, link, failure } = state;
  const last = shown?.timeline ? ` This is the run as it was at ${durationText(shown.timeline.last_s)}.` : "";

  return {
    open: "",
    slow: `The server is slow to answer.${last}`,
    unreachable: `The server doesn't answer. It may have been stopped. Trying again each second.${last}`,
    refused: `The server refuses: ${failure}.${last}`,
    closed: "The run is over, and so is its server. This page keeps a copy of the run until you leave it.",
  }[link];
}

export function showBanners() {
  const { shown, source, job, link } = state;
  const { run, timeline, summary } = shown ?? {};
  const losses = summary ? lossesText(summary) : "";
  const lines = [
    linkText(),
    state.wasReplaced && "The file was replaced. This is the new run.",
    run?.state === "stopped" && "Sampling has stopped, and the command runs on.",
    timeline?.losses && `Not the whole run: ${timeline.losses}.`,
    source.isCopy && run?.state === "unfinished" && "Not the whole run: it was still going, or its recording was cut short.",
    source.isCopy && timeline?.first_s && (link === "closed" ? "The charts begin" : "This file and its totals begin")
      + ` ${durationText(timeline.first_s)} into the run.`,
    job && "error" in job && job.listing === state.listing && `The ranks can't be compared: ${job.error}.`,
    losses && `Lost while sampling – ${losses}.`,
  ].filter((line) => typeof line === "string").filter(Boolean);

  fill("banners", [lines.join("\n")], () => lines.map((line) => element("p.banner", line)));
}

/** Why there is no timeline, as a headline and a cause, or null. */
export function emptiness() {
  const { shown, link } = state;

  if (shown?.error) return ["This recording can't be shown", shown.error];
  if (!shown?.timeline) return [link === "open" ? "Reading the recording…" : "Nothing has come from the server", ""];
  if (shown.timeline.last_s > shown.timeline.first_s) return null;
  if (shown.run?.state === "live" || shown.run?.state === "growing") return ["Waiting for samples…", ""];
  return ["There is nothing to draw", "The run, or this part of it, has fewer than two samples."];
}
