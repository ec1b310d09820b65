// The mouse, the trackpad and Perfetto's keys, on the timeline.

const CLICK_PIXELS = 4;

/** Where the pointer is, from 0 to 1; or null if it is elsewhere.
 * @type {number | null} */
let pointerShare = null;
/** @type {{ x: number, view: Span, pans: boolean, hasMoved: boolean } | null} */
let drag = null;

/** @param {number} clientX */
function shareAt(clientX) {
  const { left, width } = part("ruler").getBoundingClientRect();
  return Math.min(Math.max((clientX - left) / width, 0), 1);
}

/** @param {Span} view @param {number} share */
function timeAt([from, to], share) {
  return from + (to - from) * share;
}

/** @param {number} factor @param {number | null} share of the place that stays put */
function zoom(factor, share) {
  const view = currentView(), kept = share === null ? 0.5 : share, ns = timeAt(view, kept);
  const length = Math.max((view[1] - view[0]) * factor, SHORTEST_VIEW_NS);
  go({ view: spanText([ns - length * kept, ns + length * (1 - kept)]) }, true);
}

/** @param {number} share @param {Span} view */
function pan(share, view = currentView()) {
  go({ view: spanText([timeAt(view, share), timeAt(view, share + 1)]) }, true);
}

function fitSelection() {
  const range = currentRange(), choice = currentChoice();
  go({ view: range ? spanText(range) : choice ? viewAround(choice) : "" });
}

/** @param {MouseEvent} event */
function blockAt({ target, clientX, clientY }) {
  const lane = target instanceof HTMLElement && lanes.get(Number(target.dataset.tid));
  if (!lane || !lane.data) return null;
  const y = clientY - lane.canvas.getBoundingClientRect().top, view = currentView();
  const found = layOut(lane.data.track, lane.isOpen).rows.find(one => y < one.bottom);
  const { kind, blocks } = found ? found.row : { kind: null, blocks: [] };
  const ns = timeAt(view, shareAt(clientX));
  for (const slack of [0, (view[1] - view[0]) / lane.canvas.clientWidth * 2]) {
    for (let i = 0; kind && i < blocks.length; i += 4) {
      const [from, to, name, count] = blocks.slice(i, i + 4);
      if (from - slack > ns || to + slack < ns) continue;
      const instance = { tid: lane.task.tid, from, dur: to - from };
      return { ...instance, kind, name: lane.data.names[name], count, isCut: to >= view[1] };
    }
  }
  return null;
}

/** @param {MouseEvent} event */
function showTip(event) {
  const block = drag ? null : blockAt(event), tip = part("tip");
  tip.hidden = !block;
  if (!block) return;
  const name = blockName(block.kind, block.name);
  const time = `${block.isCut ? "at least " : ""}${formatTime(block.dur)}`;
  tip.textContent = [
    block.count > 1 ? `${formatCount(block.count)} short ones; the longest is ${name}`
      : block.kind === "loss" ? `lost ${name}` : name,
    `${time}, at ${formatTime(block.from)}`,
    block.kind === "sample" ? "estimated from samples" : "",
  ].join("\n").trim();
  const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4);
  Object.assign(tip.style, { left: `${left}px`, top: `${event.clientY + 16}px` });
}

/** A block that `why` cannot explain becomes the selected range.
 * @param {MouseEvent} event */
function click(event) {
  const block = blockAt(event);
  if (!block) return;
  if (block.count > 1) zoom(1 / 8, shareAt(event.clientX));
  else if (block.kind !== "frame" && block.kind !== "request") {
    go({ range: spanText([block.from, block.from + block.dur]), root: "" });
  } else if (!saved) go({ chosen: choiceText(block.name, block) });
}

/** @param {PointerEvent} event */
function movePointer(event) {
  pointerShare = event.target instanceof HTMLCanvasElement ? shareAt(event.clientX) : null;
  showTip(event);
  if (!drag || !(drag.hasMoved || Math.abs(event.clientX - drag.x) > CLICK_PIXELS)) return;
  drag.hasMoved = true;
  if (drag.pans) return pan((drag.x - event.clientX) / part("ruler").clientWidth, drag.view);
  const { view } = drag, ends = [drag.x, event.clientX].map(x => timeAt(view, shareAt(x)));
  return go({ range: spanText([Math.min(...ends), Math.max(...ends)]), root: "" }, true);
}

/** A pinch on a trackpad arrives as the wheel with Ctrl.
 * @param {WheelEvent} event */
function turnWheel(event) {
  const pixels = event.deltaMode ? ROW_PIXELS : 1;
  const across = (event.shiftKey ? event.deltaX || event.deltaY : event.deltaX) * pixels;
  if (event.ctrlKey || event.metaKey || (event.target === part("ruler") && !across)) {
    zoom(2 ** (Math.max(Math.min(event.deltaY * pixels, 50), -50) / 70), shareAt(event.clientX));
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    pan(across / part("ruler").clientWidth);
  } else {
    return;
  }
  event.preventDefault();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  KeyW: () => zoom(1 / 1.5, pointerShare),
  KeyS: () => zoom(1.5, pointerShare),
  KeyA: () => pan(-0.1),
  KeyD: () => pan(0.1),
  KeyF: fitSelection,
  KeyM: () => go({ range: spanText(currentView()), root: "" }),
  Digit0: () => go({ view: "" }),
  Escape: () => go({ range: "", chosen: "", name: "", bar: "", root: "" }),
};

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const action = event.key === "/" ? () => part("sought").focus() : KEYS[event.code];
  const { target } = event;
  if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) {
    if (event.key === "Escape") part("scroller").focus();
  } else if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    action();
  }
}

function startGestures() {
  part("scroller").addEventListener("wheel", turnWheel, { passive: false });
  part("scroller").onpointerdown = event => {
    if (!(event.target instanceof HTMLCanvasElement) || event.button) return;
    const pans = event.shiftKey || event.pointerType === "touch" || Boolean(saved);
    drag = { x: event.clientX, view: currentView(), pans, hasMoved: false };
  };
  addEventListener("pointermove", movePointer);
  addEventListener("pointerup", event => {
    if (drag && !drag.hasMoved) click(event);
    drag = null;
  });
  addEventListener("pointercancel", () => { drag = null; });
  addEventListener("keydown", pressKey);
  part("zoom-in").onclick = () => zoom(1 / 2, null);
  part("zoom-out").onclick = () => zoom(2, null);
  part("zoom-all").onclick = KEYS.Digit0;
}
