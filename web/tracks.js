// The list of tracks. Only those on the screen are fetched and painted.

const TRACKS_AT_ONCE = 200;
const PIXELS_PER_COLUMN = 2;

/**
 * @typedef {object} Lane
 * @property {Task} task
 * @property {HTMLCanvasElement} canvas
 * @property {number} height
 * @property {boolean} isOpen
 * @property {boolean} isVisible
 * @property {{ track: Track, names: string[] } | null} data
 */

/** By tid.
 * @type {Map<number, Lane>} */
const lanes = new Map();
/** These come first.
 * @type {number[]} */
let pinnedTids = [];
let trackLimit = TRACKS_AT_ONCE;
const fetching = { isBusy: false, isStale: false, isPaintDue: false };

const visibility = new IntersectionObserver(changes => {
  for (const { target, isIntersecting } of changes) {
    const lane = lanes.get(Number(/** @type {HTMLElement} */ (target).dataset.tid));
    if (lane && lane.canvas === target) lane.isVisible = isIntersecting;
  }
  refreshTracks();
}, { root: part("scroller"), rootMargin: "40px" });

function paintTracks() {
  fetching.isPaintDue = false;
  paintRuler();
  for (const lane of lanes.values()) {
    if (lane.isVisible && lane.data) paintTrack(lane, lane.data.track, lane.data.names);
  }
  paintChain();
}

function paintSoon() {
  if (!fetching.isPaintDue) requestAnimationFrame(paintTracks);
  fetching.isPaintDue = true;
}

async function fetchTracks() {
  const tids = [...lanes.values()].filter(lane => lane.isVisible).map(lane => lane.task.tid);
  const columns = Math.max(part("ruler").clientWidth / PIXELS_PER_COLUMN, 1);
  if (!tids.length) return;
  for (const { tracks, names } of await askTimelines(currentView(), tids, columns)) {
    for (const track of tracks) {
      const lane = lanes.get(track.tid);
      if (lane) lane.data = { track, names };
    }
  }
}

/** What was fetched before is stretched to the new view, until the answer comes. */
function refreshTracks() {
  paintSoon();
  fetching.isStale = fetching.isBusy;
  if (fetching.isBusy) return;
  fetching.isBusy = true;
  part("tracks").setAttribute("aria-busy", "true");
  fetchTracks().catch(showFailure).then(() => {
    fetching.isBusy = false;
    if (fetching.isStale) return refreshTracks();
    paintTracks();
    return part("tracks").removeAttribute("aria-busy");
  });
}

/** @param {Task} task */
function taskName({ kind, name, tid }) {
  return kind === "machine" ? "machine" : kind === "goroutine" ? name : `${name} [${tid}]`;
}

/** @param {Task} task */
function makeTrack(task) {
  const canvas = make("canvas");
  /** @type {Lane} */
  const lane = { task, canvas, height: 22, isOpen: false, isVisible: false, data: null };
  const label = make("button", { title: taskName(task) }, taskName(task));
  label.onclick = () => {
    Object.assign(lane, { isOpen: !lane.isOpen, height: 22 });
    press(label, lane.isOpen);
    paintSoon();
  };
  canvas.dataset.tid = String(task.tid);
  lanes.set(task.tid, lane);
  visibility.observe(canvas);
  return make("div", { className: "track" }, label, canvas);
}

/** The machine comes last, and a process's goroutines follow its threads. */
function sortTasks() {
  /** @type {Map<number, number>} */
  const ranks = new Map();
  for (const { pid, kind } of overview.tasks) {
    if (!ranks.has(pid)) ranks.set(pid, kind === "machine" ? Number.MAX_SAFE_INTEGER : ranks.size);
  }
  overview.tasks.sort((a, b) => Number(ranks.get(a.pid)) - Number(ranks.get(b.pid)) ||
    Number(a.kind === "goroutine") - Number(b.kind === "goroutine"));
}

function listTracks() {
  const sought = place.filter.toLowerCase();
  const pinned = pinnedTids.flatMap(tid => overview.tasks.filter(task => task.tid === tid));
  const others = overview.tasks.filter(task => !pinned.includes(task) &&
    `${task.process} ${taskName(task)}`.toLowerCase().includes(sought));
  const shown = [...pinned, ...others.slice(0, trackLimit)];
  visibility.disconnect();
  lanes.clear();
  part("tracks").replaceChildren(...shown.flatMap((task, i) => {
    const title = task.kind === "machine" ? task.process : `${task.process} [${task.pid}]`;
    return i && shown[i - 1].pid === task.pid ? [makeTrack(task)]
      : [make("div", { className: "process" }, title), makeTrack(task)];
  }));
  if (!shown.length) {
    part("tracks").append(makeHint(sought ? "No thread has that name." : "Nothing was recorded."));
  }
  part("more").hidden = others.length <= trackLimit;
  part("more").textContent = `Show more of the other ${formatCount(others.length - trackLimit)}`;
  if (field("filter").value !== place.filter) field("filter").value = place.filter;
}

/** @param {number[]} tids */
function pinTracks(tids) {
  if (tids.join() === pinnedTids.join()) return;
  pinnedTids = tids;
  listTracks();
  part("scroller").scrollTop = 0;
}

function startTracks() {
  sortTasks();
  part("more").onclick = () => {
    trackLimit += TRACKS_AT_ONCE;
    listTracks();
  };
  part("filter").oninput = () => go({ filter: field("filter").value }, true);
  watch(["filter"], listTracks);
  watch(["view"], refreshTracks);
  watch(["range", "chosen"], paintSoon);
  new ResizeObserver(refreshTracks).observe(part("ruler"));
}
