// The flame graph. A click on a frame widens it, and a second one shows its histogram.

const FLAME_PIXELS = 18;
const NARROWEST_SHARE = 0.002;

/** @type {{ range: string, flames: Promise<Flames> } | null} */
let latestFlames = null;

/** Where each frame starts, with the children of each sorted by their weight.
 * @param {Flames["frames"]} frames */
function placeFrames(frames) {
  const lefts = frames.map(() => 0), path = [0];
  /** @type {number[][]} */
  const children = frames.map(() => []);
  frames.forEach(([depth], index) => {
    if (depth) children[path[depth - 1]].push(index);
    path[depth] = index;
  });
  children.forEach((list, parent) => {
    let left = lefts[parent];
    for (const child of list.sort((a, b) => frames[b][1] - frames[a][1])) {
      lefts[child] = left;
      left += frames[child][1];
    }
  });
  return lefts;
}

/** @param {Flames} flames */
function makeFlames({ frames, is_timed: isTimed }) {
  const root = frames[Number(place.root)] ? Number(place.root) : 0, lefts = placeFrames(frames);
  const whole = frames[root][1], graph = make("div", { className: "frames" });
  let rows = 0;
  if (!whole) return makeHint("There is no call or sample here.");
  frames.forEach(([depth, weight, calls, name, marks], index) => {
    const left = Math.max((lefts[index] - lefts[root]) / whole, 0);
    const width = Math.min((lefts[index] + weight - lefts[root]) / whole, 1) - left;
    if (width < NARROWEST_SHARE) return;
    const size = isTimed ? formatTime(weight) : formatCount(weight);
    const button = make("button", {
      className: marks ? "estimated" : "",
      title: `${name}${marks}: ${size}, ${(100 * weight / frames[0][1]).toFixed(1)}%` +
        (calls && isTimed ? `, counted ${formatCount(calls)} times` : ""),
      tabIndex: width < 0.02 ? -1 : 0,
      onclick: () => go(index === root && index ? { name, bar: "" }
        : { root: index ? String(index) : "" }),
    }, name + marks);
    Object.assign(button.style, {
      left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * FLAME_PIXELS}px`,
      background: colorOf(name, "var(--shade)"),
    });
    button.dataset.index = String(index);
    graph.append(button);
    rows = Math.max(rows, depth + 1);
  });
  graph.style.height = `${rows * FLAME_PIXELS}px`;
  return graph;
}

async function showFlames() {
  const hadFocus = part("flames").contains(document.activeElement);
  if (part("flames").hidden) return;
  if (!latestFlames || latestFlames.range !== place.range) {
    latestFlames = { range: place.range, flames: askFlames(currentRange()) };
  }
  const { flames } = latestFlames;
  await fill(part("flames"), async () => [makeFlames(await flames)]);
  const root = part("flames").querySelector(`[data-index="${Number(place.root) || 0}"]`);
  if (hadFocus && root instanceof HTMLElement) root.focus();
}
