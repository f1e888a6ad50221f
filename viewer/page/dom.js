// Elements and colours. Strings only ever become text nodes, so no name can be markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** An input, a select or a button. @param {string} id */
export function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} selector A tag and its classes, as "p.note".
 * @param {(Node | string)[]} children
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

/** @param {string} background @param {string} [shape] "line" or "ramp". */
export function swatch(background, shape) {
  const made = element(shape ? `i.swatch.${shape}` : "i.swatch");
  made.style.background = background;
  return made;
}

/** @param {string} style Its class. @param {() => void} act @param {(Node | string)[]} children */
export function button(style, act, ...children) {
  const made = element(`button.${style}`, ...children);
  made.addEventListener("click", act);
  return made;
}

/** What each element was last filled from. @type {Map<string, unknown[]>} */
const filledFrom = new Map();
/** The lists that a user has opened to their full length. @type {Set<string>} */
const openedLists = new Set();
let redrawAll = () => {};

/**
 * Makes an element's children anew, but only if one of `inputs` has changed. The focus and sideways
 * scrolling keep their places. Returns whether it did.
 * @param {string} id @param {unknown[]} inputs @param {() => (Node | string)[]} make
 */
export function fill(id, inputs, make) {
  const [holder, before] = [byId(id), filledFrom.get(id)];
  if (before?.length === inputs.length && inputs.every((input, at) => input === before[at])) return false;
  const buttons = () => [...holder.querySelectorAll("button")];
  const scrollers = () => [...holder.querySelectorAll(".scroller, pre")];
  const focused = buttons().find((each) => each === document.activeElement);
  const [place, offsets] = [focused && buttons().indexOf(focused), scrollers().map((each) => each.scrollLeft)];

  filledFrom.set(id, inputs);
  const children = document.createDocumentFragment();
  for (const child of make()) children.append(child);
  holder.replaceChildren(children);
  if (offsets.some(Boolean)) scrollers().forEach((each, at) => each.scrollTo(offsets[at] ?? 0, 0));
  if (focused) (buttons().find(({ name }) => name && name === focused.name) ?? buttons()[place ?? 0])?.focus({ preventScroll: true });
  return true;
}

/** @param {() => void} redraw */
export function onRefresh(redraw) {
  redrawAll = redraw;
}

/** For a change that is in no input, such as a table's order. */
export function refresh() {
  filledFrom.clear();
  redrawAll();
}

/** @param {string} list */
export function isOpened(list) {
  return openedLists.has(list);
}

/** @param {string} list @param {string} text */
export function toggleButton(list, text) {
  const made = button("link.toggle", () => {
    if (!openedLists.delete(list)) openedLists.add(list);
    refresh();
  }, text);
  made.setAttribute("name", list);
  made.setAttribute("aria-expanded", String(isOpened(list)));
  return made;
}

/** @param {string} list @param {number | string} count */
export function openButton(list, count) {
  return toggleButton(list, isOpened(list) ? "Show fewer" : `Show all ${count.toLocaleString("en-US")}`);
}

/** @type {Map<string, string>} */
const themeColors = new Map();

/** @param {string} choice "light", "dark", or "" for the system's. */
export function applyTheme(choice) {
  const theme = choice || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  if (theme === document.documentElement.dataset.theme) return;
  themeColors.clear();
  filledFrom.clear();
  document.documentElement.dataset.theme = theme;
}

/** @param {string} name A variable of the style sheet. */
export function themed(name) {
  const color = themeColors.get(name)
    ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  themeColors.set(name, color);
  return color;
}

/** Waits for the job's own tasks, or for work, are all as pale as sleep. @param {string} name */
export function stateColor(name) {
  return themed(`state-${name}`) || themed("state-asleep");
}

/** @param {number} place */
export function paletteColor(place) {
  const palette = themed("palette").split(" ");
  return palette[place % palette.length];
}

/** Gives each name the next colour, and keeps it for as long as the page lives. */
function colorer() {
  /** @type {Map<string, number>} */
  const places = new Map();
  return (/** @type {string} */ name) => {
    const place = places.get(name) ?? places.size;
    places.set(name, place);
    return paletteColor(place);
  };
}

export const operatorColor = colorer();
export const regionColor = colorer();
