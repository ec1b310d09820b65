// What lies over the tracks: the selected range, and the chain of waits of what is explained.

/** One task's wait for another, or the explained thing itself if it has no waiter.
 * @typedef {{ tid: number, waiter: number | null, from: number, to: number }} Link */

/** @type {Link[]} */
let chain = [];

/** @param {Explanation} explanation @param {number | null} waiter @returns {Link[]} */
function linksOf({ tid, ts, dur, evidence = [] }, waiter) {
  const from = ts - overview.origin;
  return [
    { tid, waiter, from, to: from + dur },
    ...evidence.flatMap(({ waker }) => waker && "ts" in waker ? linksOf(waker, tid) : []),
  ];
}

/** Its tasks move to the top, unless all of them are on the screen.
 * @param {Cause | null} cause */
function showChain(cause) {
  const screen = part("scroller").getBoundingClientRect();
  chain = cause ? linksOf(cause, null) : [];
  const holders = ((cause && cause.evidence) || []).flatMap(one => one.holder || []);
  const isShown = chain.every(({ tid }) => {
    const lane = lanes.get(tid), box = lane && lane.canvas.getBoundingClientRect();
    return box && box.top >= screen.top && box.top + ROW_PIXELS < screen.bottom;
  });
  if (!cause || !isShown) pinTracks([...new Set([...chain, ...holders].map(one => one.tid))]);
  paintSoon();
}

/** The row that has a block with just these times; or else the whole track.
 * @param {Lane} lane @param {Link} link */
function rowsOf({ data, isOpen, height }, { from, to }) {
  const found = data && layOut(data.track, isOpen).rows.find(({ row }) => row.kind !== "state" &&
    row.blocks.some((start, i) => i % 4 === 0 && start === from && row.blocks[i + 1] === to));
  return found || { top: 1, bottom: height - 1 };
}

function paintChain() {
  const [from, to] = currentView(), sheet = part("chain").getBoundingClientRect();
  /** @param {number} ns */
  const x = ns => Math.min(Math.max((ns - from) / (to - from), -0.1), 1.1) * sheet.width;
  /** @param {Link | undefined} link */
  const boxOf = link => {
    const lane = link && lanes.get(link.tid);
    if (!link || !lane) return null;
    const { top, bottom } = rowsOf(lane, link);
    return { top: lane.canvas.getBoundingClientRect().top - sheet.top + top, height: bottom - top };
  };
  const range = currentRange();
  const shapes = range ? [makeShape("rect", {
    class: "range", x: x(range[0]), width: x(range[1]) - x(range[0]), y: -1, height: "101%",
  })] : [];
  for (const link of chain) {
    const own = boxOf(link), end = x(link.to);
    const waiter = boxOf(chain.find(one => one.tid === link.waiter));
    if (!own) continue;
    shapes.push(makeShape("rect", {
      class: link.waiter === null ? "chosen" : "wait",
      x: x(link.from), width: Math.max(end - x(link.from), 1),
      y: own.top, height: own.height,
    }));
    if (!waiter) continue;
    const start = own.top + own.height / 2, tip = waiter.top + waiter.height / 2;
    const back = tip + (tip < start ? 8 : -8);
    shapes.push(makeShape("path", {
      class: "wake", d: `M${end} ${start}V${back}h-4L${end} ${tip}L${end + 4} ${back}h-4`,
    }));
  }
  part("chain").replaceChildren(...shapes);
}
