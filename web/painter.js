// Paints the ruler and the tracks.

const ROW_PIXELS = 16;
const STATE_PIXELS = 7;
const COUNTER_PIXELS = 40;
/** Of each kind, until the track is opened. */
const FOLDED_ROWS = 12;
/** The same for rows of samples, where the view is too wide for a name to show in them. */
const FOLDED_SAMPLE_ROWS = 3;

/**
 * @typedef {object} Pen
 * @property {CanvasRenderingContext2D} context
 * @property {number} width
 * @property {(ns: number) => number} x
 * @property {(name: string) => string} theme
 */

/** @param {HTMLCanvasElement} canvas @param {number} height @returns {Pen} */
function penFor(canvas, height) {
  const [from, to] = currentView();
  const width = canvas.clientWidth;
  const style = getComputedStyle(canvas);
  /** @type {Record<string, string>} */
  const known = {};
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return {
    context,
    width,
    x: ns => Math.min(Math.max((ns - from) / (to - from) * width, -1e5), 1e5),
    theme: name => known[name] || (known[name] = style.getPropertyValue(`--${name}`)),
  };
}

function paintRuler() {
  const pen = penFor(/** @type {HTMLCanvasElement} */ (part("ruler")), 22);
  const [from, to] = currentView();
  const least = Math.max((to - from) * 110 / Math.max(pen.width, 1), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find(times => power * times >= least) || 10);
  pen.context.fillStyle = pen.theme("faint");
  for (let ns = Math.ceil(from / step) * step; ns <= to; ns += step) {
    pen.context.fillRect(pen.x(ns), 0, 1, 22);
    pen.context.fillText(formatMoment(ns, step), pen.x(ns) + 4, 11);
  }
  part("extent").textContent = formatTime(to - from);
}

/** @param {Pen} pen @param {string} text @param {number} left @param {number} right
 * @param {number} y */
function paintText({ context, theme }, text, left, right, y) {
  if (right - left < 24) return;
  const room = Math.floor(text.length * (right - left - 6) / context.measureText(text).width);
  context.fillStyle = theme("text");
  context.fillText(room < text.length ? `${text.slice(0, room - 1)}\u2026` : text, left + 3, y);
}

/** @param {Row["kind"]} kind @param {string} name */
function blockName(kind, name) {
  return kind === "request" ? name.replace(/^request:/, "") : name;
}

/** @param {Pen} pen @param {Row} row @param {string[]} names @param {number} top */
function paintRow(pen, { kind, blocks }, names, top) {
  const { context, theme } = pen;
  const height = (kind === "state" ? STATE_PIXELS : ROW_PIXELS) - 1;
  context.setLineDash([3, 2]);
  context.strokeStyle = theme("faint");
  for (let i = 0; i < blocks.length; i += 4) {
    const left = Math.max(pen.x(blocks[i]), -1), end = pen.x(blocks[i + 1]);
    const right = Math.max(Math.min(end, pen.width + 1), left + (kind === "loss" ? 3 : 1));
    const name = blockName(kind, names[blocks[i + 2]]), count = blocks[i + 3];
    if (end < 0 || left > pen.width) continue;
    context.globalAlpha = kind === "sample" || (kind === "state" && count > 1) ? 0.55 : 1;
    context.fillStyle = kind === "state" ? theme(name) : kind === "loss" ? theme("loss")
      : count > 1 ? theme("many") : colorOf(name, theme("shade"));
    context.fillRect(left, top, right - left - (right - left > 4 ? 0.5 : 0), height);
    context.globalAlpha = 1;
    if (kind === "sample" && right - left > 6) context.strokeRect(left, top, right - left, height);
    if (kind === "state") continue;
    const text = count > 1 ? `${formatCount(count)} short ones, such as ${name}` : name;
    paintText(pen, kind === "loss" ? `lost ${name}` : text, left, right, top + 8);
  }
}

/** @param {Pen} pen @param {Counter} counter @param {number} top */
function paintCounter(pen, { title, unit, points }, top) {
  const { context } = pen;
  const least = Math.min(...points.map(point => point[1]));
  const most = Math.max(...points.map(point => point[2]));
  const floor = Math.min(least, 0), span = Math.max(most, 0) - floor || 1;
  /** @param {number} value */
  const y = value => top + COUNTER_PIXELS - 2 - (value - floor) / span * (COUNTER_PIXELS - 18);
  context.setLineDash([]);
  context.strokeStyle = context.fillStyle = pen.theme("accent");
  context.beginPath();
  for (const [ns, low, high] of points) {
    context.lineTo(pen.x(ns), y(low));
    context.lineTo(pen.x(ns), y(high));
    context.fillRect(pen.x(ns) - 1, y(high) - 1, 2, 2);
  }
  context.stroke();
  paintText(pen, `${title}: ${least} to ${most} ${unit}`, 0, pen.width, top + 8);
}

/** The waits are painted over this.
 * @param {Pen} pen @param {Task} task @param {number} top */
function paintRunning({ context, theme, x }, task, top) {
  context.fillStyle = theme("running");
  for (const [from, to] of task.windows || [[task.from, task.to]]) {
    const left = x(Math.max(from, task.from)), right = x(Math.min(to, task.to));
    context.fillRect(left, top, Math.max(right - left, 0), STATE_PIXELS - 1);
  }
}

/** The rows that are shown, each with its top.
 * @param {Track} track @param {boolean} isOpen */
function layOut(track, isOpen) {
  /** @type {Record<string, number>} */
  const counts = {};
  let bottom = 2;
  const [from, to] = currentView();
  /** @param {Row} row */
  const limitFor = ({ kind, blocks }) => kind !== "sample" || blocks.some((start, i) =>
    i % 4 === 0 && blocks[i + 3] === 1 && blocks[i + 1] - start > (to - from) / 30)
    ? FOLDED_ROWS : FOLDED_SAMPLE_ROWS;
  const rows = track.rows.filter(row =>
    (counts[row.kind] = (counts[row.kind] || 0) + 1) <= limitFor(row) || isOpen).map(row => {
    const top = bottom;
    bottom += row.kind === "state" ? STATE_PIXELS : ROW_PIXELS;
    return { row, top, bottom };
  });
  return { rows, bottom, folded: track.rows.length - rows.length };
}

/** A track does not shrink while the view moves, so that the ones below it stay in place.
 * @param {Lane} lane @param {Track} track @param {string[]} names */
function paintTrack(lane, track, names) {
  const { rows, bottom, folded } = layOut(track, lane.isOpen);
  const countersTop = bottom + (folded ? ROW_PIXELS : 0);
  lane.height = Math.max(lane.height, countersTop + track.counters.length * COUNTER_PIXELS + 2);
  const pen = penFor(lane.canvas, lane.height);
  for (const { row, top } of rows) {
    if (row.kind === "state") paintRunning(pen, lane.task, top);
    paintRow(pen, row, names, top);
  }
  if (folded) {
    const note = `${folded} more rows: click the name on the left`;
    paintText(pen, note, 0, pen.width, bottom + 8);
  }
  track.counters.forEach(
    (counter, i) => paintCounter(pen, counter, countersTop + i * COUNTER_PIXELS));
}
