// Asks the server. A page that `report --html` wrote has some answers inside it instead.

/** @type {Saved | null} */
const saved = JSON.parse(part("saved").textContent || "null");

/** @type {Map<string, AbortController>} */
const pending = new Map();

/** @param {string} slot */
function cancel(slot) {
  const earlier = pending.get(slot);
  if (earlier) earlier.abort();
}

/**
 * A new question cancels the one before it in its slot.
 * @param {string} slot
 * @param {string} name
 * @param {Record<string, string | number>} values
 */
async function ask(slot, name, values = {}) {
  const controller = new AbortController();
  const query = new URLSearchParams(Object.entries(values).map(
    ([key, value]) => [key, String(typeof value === "number" ? Math.round(value) : value)]));
  cancel(slot);
  pending.set(slot, controller);
  const reply = await fetch(`${name}?${query}`, { signal: controller.signal }).catch(error => {
    throw controller.signal.aborted ? error : new Error("weft view is no longer running");
  });
  const text = await reply.text();
  if (!reply.ok) throw new Error(text.trim().split("\n").pop());
  return text;
}

/** @param {Span | null} range @returns {Record<string, number>} */
function valuesOf(range) {
  return range ? { from: range[0], to: range[1] } : {};
}

/** @returns {Promise<Overview>} */
async function askOverview() {
  return saved ? saved.overview : JSON.parse(await ask("overview", "overview"));
}

/** @param {string} slot @param {Span | null} range @returns {Promise<FunctionRow[]>} */
async function askFunctions(slot, range) {
  return saved ? saved.functions : JSON.parse(await ask(slot, "functions", valuesOf(range)));
}

/** @param {Span | null} range @returns {Promise<Flames>} */
async function askFlames(range) {
  return saved ? saved.flames : JSON.parse(await ask("flames", "flames", valuesOf(range)));
}

/** @param {string} slot @param {Record<string, string | number>} values
 * @returns {Promise<Cause[]>} */
async function askCauses(slot, values) {
  const lines = saved ? saved.causes : await ask(slot, "causes", values);
  return lines.split("\n").filter(Boolean).map(line => JSON.parse(line));
}

/** A later one has more detail.
 * @param {Span} view @param {number[]} tids @param {number} columns
 * @returns {Promise<Timeline[]>} */
async function askTimelines(view, tids, columns) {
  if (!saved) {
    const values = { ...valuesOf(view), tids: tids.join(), columns };
    return [JSON.parse(await ask("timeline", "timeline", values))];
  }
  return saved.timelines.flatMap((one, index) =>
    one && (!index || (one.from <= view[0] + 1 && one.to >= view[1] - 1)) ? [one] : [])
    .sort((a, b) => b.to - b.from - (a.to - a.from));
}

/**
 * Puts what `work` makes into an element, or else why it failed.
 * @param {HTMLElement} element
 * @param {() => Promise<(Node | string)[]>} work
 */
async function fill(element, work) {
  const turn = String(Number(element.dataset.turn || 0) + 1);
  element.dataset.turn = turn;
  element.replaceChildren(makeHint("Working\u2026"));
  element.setAttribute("aria-busy", "true");
  const children = await work().catch(error => [
    error.name === "AbortError" ? makeHint("Cancelled.")
      : make("p", { className: "failed" }, error.message)]);
  if (element.dataset.turn !== turn) return;
  element.replaceChildren(...children);
  element.removeAttribute("aria-busy");
}
