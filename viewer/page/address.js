// The view, as the part of the URL after the "#", and the browser's history of it.

export const ROWS_MAX = 400;
export const HEAT_NAMES = new Map([
  ["activity", "What each did"],
  ["cpu.total", "CPU"],
  ["cpu.wait", "Queued"],
  ["wall.time", "Wall time"],
  ["memory.rss", "Memory"],
  ["gpu.utilization", "GPU"],
  ["gpu.memory", "GPU memory"],
]);
const VIEW_DEFAULTS = {
  run: 0, tail: 0, filter: "", heat: "activity", ranks: "communication", spans: "cluster", rows: 24, lanes: 48, theme: "",
  flame: "", frames: "all", search: "", compare: "",
};
const SECONDS_MAX = 1e9;
const TEXT_MAX = 200;

/** Every change that Back leaves alone. An entry of the history knows how many came before it. @type {Partial<View>[]} */
const settings = [];

/** What makes no sense there takes its default. @returns {View} */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const number = (/** @type {string} */ name) => {
    const value = Number(given.get(name) ?? NaN);
    return value >= 0 && value <= SECONDS_MAX ? value : NaN;
  };
  const choice = (/** @type {string} */ name, /** @type {string[]} */ choices) =>
    choices.find((each) => each === given.get(name)) ?? choices[0];
  const [from, to] = [number("from"), number("to")];

  return {
    run: Math.floor(number("run")) || 0,
    period: from < to ? { from, to } : null,
    tail: from < to ? 0 : number("tail") || 0,
    filter: (given.get("filter") ?? "").slice(0, TEXT_MAX),
    heat: choice("heat", [...HEAT_NAMES.keys()]),
    ranks: choice("ranks", ["communication", "cpu", "wait"]),
    spans: choice("spans", ["cluster", "criticality"]),
    rows: Math.min(Math.floor(number("rows")) || VIEW_DEFAULTS.rows, ROWS_MAX),
    lanes: Math.min(Math.floor(number("lanes")) || VIEW_DEFAULTS.lanes, ROWS_MAX),
    theme: choice("theme", ["", "light", "dark"]),
    flame: choice("flame", ["", "wall", "running", "waiting", "both"]),
    frames: choice("frames", ["all", "own"]),
    search: (given.get("search") ?? "").slice(0, TEXT_MAX),
    compare: /^\d{1,7}$/.test(given.get("compare") ?? "") ? String(Number(given.get("compare"))) : "",
  };
}

/** @param {Partial<View>} changes */
export function keepSetting(changes) {
  settings.push(changes);
}

/** After Back or Forward: that entry's view, with the settings made since. @param {View} before @returns {View} */
export function revisitedView(before) {
  const view = readAddress();
  const since = Object.assign({}, ...settings.slice(history.state?.settings ?? Infinity));
  return { ...view, ...since, ...view.run === before.run ? {} : { filter: view.filter } };
}

/** @param {View} view @param {boolean} isStep Whether Back should undo it. */
export function writeAddress(view, isStep) {
  const length = view.period ? view.period.to - view.period.from : view.tail || 1;
  const decimals = Math.min(9, Math.max(0, 4 - Math.floor(Math.log10(length))));
  const given = new URLSearchParams();
  const { period, ...rest } = view;

  for (const [name, value] of Object.entries({ ...period, ...rest })) {
    if (value !== Reflect.get(VIEW_DEFAULTS, name)) {
      given.set(name, String(typeof value === "number" ? Number(value.toFixed(decimals)) : value));
    }
  }
  const address = new URL(location.href);
  address.hash = given.toString();
  history[isStep && address.href !== location.href ? "pushState" : "replaceState"]({ settings: settings.length }, "", address);
}
