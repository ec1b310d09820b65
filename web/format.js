// How numbers and names look.

/** @type {[number, string][]} */
const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "us"], [1, "ns"]];

/** @param {number} ns */
function unitOf(ns) {
  return UNITS.find(([size]) => Math.abs(ns) >= size) || UNITS[3];
}

/** As weft's other views do, it cuts off what follows the third decimal.
 * @param {number} ns */
function formatTime(ns) {
  const [size, unit] = unitOf(ns);
  if (size === 1) return `${Math.round(ns)} ns`;
  return `${(Math.floor(ns / (size / 1000)) / 1000).toFixed(3)} ${unit}`;
}

/** With the digits that tell it from a moment `step` later.
 * @param {number} ns @param {number} step */
function formatMoment(ns, step) {
  const [size, unit] = unitOf(Math.max(ns, step));
  return `${(ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9)))} ${unit}`;
}

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString("en-US");
}

/** The durations that have so many bits.
 * @param {number} bits @returns {Span} */
function durationsWith(bits) {
  return [bits ? 2 ** (bits - 1) : 0, 2 ** bits - 1];
}

/** It is logarithmic, so that one slow call shows beside a million.
 * @param {number} count @param {number} most */
function barHeight(count, most) {
  return count ? 0.1 + 0.9 * Math.log(count) / Math.log(Math.max(most, 2)) : 0;
}

/** A name has the same colour everywhere.
 * @param {string} name @param {string} shade */
function colorOf(name, shade) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 1000003;
  return `hsl(${name.startsWith("syscall:") ? 28 : 70 + hash % 260}, 58%, ${shade})`;
}
