// All that the page shows follows from its address, so Back and reload work.

/**
 * @typedef {object} Place
 * @property {string} view the time on the screen, as FROM~TO
 * @property {string} range the selected time
 * @property {string} chosen what is explained, as TID~START~DURATION~NAME
 * @property {string} name whose histogram is shown
 * @property {string} bar of that histogram
 * @property {string} tab
 * @property {string} root of the flame graph, as the index of a frame
 * @property {string} sql
 * @property {string} filter of the threads
 */

const SHORTEST_VIEW_NS = 20;
const GESTURE_MS = 300;

/** @type {Overview} */
let overview = {
  program: "", overhead: "", origin: 0, requests: [], tasks: [], losses: [], is_whole: true,
};
let wholeNs = 1;
let place = readAddress();
let addressTimer = 0;
/** @type {{ keys: (keyof Place)[], show: () => void }[]} */
const watchers = [];

/** @param {Overview} given */
function takeOverview(given) {
  overview = given;
  wholeNs = given.tasks.reduce((end, task) => Math.max(end, task.to), SHORTEST_VIEW_NS);
}

/** @returns {Place} */
function readAddress() {
  const empty = {
    view: "", range: "", chosen: "", name: "", bar: "", tab: "", root: "", sql: "", filter: "",
  };
  return { ...empty, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

function writeAddress() {
  const hash = `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
  clearTimeout(addressTimer);
  if (hash !== (location.hash || "#")) history.pushState(null, "", hash);
}

/** Shows something now, and again whenever one of these parts of the address changes.
 * @param {(keyof Place)[]} keys @param {() => void} show */
function watch(keys, show) {
  watchers.push({ keys, show });
  show();
}

/** @param {Place} next */
function arriveAt(next) {
  const before = place;
  place = next;
  for (const { keys, show } of watchers) if (keys.some(key => before[key] !== next[key])) show();
}

/** The steps of one gesture make one entry in the history.
 * @param {Partial<Place>} change @param {boolean} isGesture */
function go(change, isGesture = false) {
  if (!isGesture) writeAddress();
  arriveAt({ ...place, ...change });
  clearTimeout(addressTimer);
  if (isGesture) addressTimer = setTimeout(writeAddress, GESTURE_MS);
  else writeAddress();
}

/** @param {string} text @returns {Span | null} */
function parseSpan(text) {
  const [from, to] = text.split("~").map(Number);
  return from >= 0 && to > from && isFinite(to) ? [from, to] : null;
}

/** Moves it inside the recording.
 * @param {Span} span */
function spanText([from, to]) {
  const length = Math.round(Math.min(Math.max(to - from, SHORTEST_VIEW_NS), wholeNs));
  const start = Math.round(Math.max(0, Math.min(from, wholeNs - length)));
  return `${start}~${start + length}`;
}

/** @returns {Span} */
function currentView() {
  return parseSpan(place.view) || [0, wholeNs];
}

function currentRange() {
  return saved ? null : parseSpan(place.range);
}

/** @returns {Instance & { name: string } | null} */
function currentChoice() {
  const [, tid, from, dur, name] = /^(\d+)~(\d+)~(\d+)~(.*)$/s.exec(place.chosen) || [];
  return tid ? { tid: Number(tid), from: Number(from), dur: Number(dur), name } : null;
}

/** @param {string} name @param {Instance} instance */
function choiceText(name, { tid, from, dur }) {
  return `${tid}~${Math.max(from, 0)}~${dur}~${name}`;
}

/** @param {Instance} instance */
function viewAround({ from, dur }) {
  return spanText([Math.max(from - dur / 4, 0), Math.min(from + dur * 1.25, wholeNs)]);
}

/** Shows that moment, and explains it.
 * @param {string} name @param {Instance} instance */
function goTo(name, instance) {
  go({ chosen: choiceText(name, instance), view: viewAround(instance) });
}

addEventListener("popstate", () => {
  clearTimeout(addressTimer);
  arriveAt(readAddress());
});
