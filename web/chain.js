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

function paintChain() {
  const [from, to] = currentView(), sheet = part("chain").getBoundingClientRect();
  /** @param {number} ns */
  const x = ns => Math.min(Math.max((ns - from) / (to - from), -0.1), 1.1) * sheet.width;
  /** @param {number | null} tid */
  const boxOf = tid => {
    const lane = tid === null ? null : lanes.get(tid);
    return lane && { top: lane.canvas.getBoundingClientRect().top - sheet.top, ...lane };
  };
  const range = currentRange();
  const shapes = range ? [makeShape("rect", {
    class: "range", x: x(range[0]), width: x(range[1]) - x(range[0]), y: -1, height: "101%",
  })] : [];
  for (const link of chain) {
    const own = boxOf(link.tid), waiter = boxOf(link.waiter), end = x(link.to);
    if (!own) continue;
    shapes.push(makeShape("rect", {
      class: link.waiter === null ? "chosen" : "wait",
      x: x(link.from), width: Math.max(end - x(link.from), 1),
      y: own.top + 1, height: own.height - 2,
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
