// The table of functions, as `weft report` has it.

const FUNCTIONS_AT_ONCE = 300;

/** @typedef {"name" | "total" | "self" | "calls" | "p50" | "p99" | "max"} Column */

/** @type {[Column, string][]} */
const COLUMNS = [
  ["name", "Function"], ["total", "Total"], ["self", "Self"], ["calls", "Calls"],
  ["p50", "p50"], ["p99", "p99"], ["max", "Max"],
];
/** @type {{ column: Column, rises: boolean }} */
const order = { column: "total", rises: false };

/** @param {number[]} counts @param {number} length */
function makeSparks(counts, length) {
  const sparks = makeShape("svg", { width: length * 4, height: 16 });
  counts.forEach((count, bits) => {
    const height = 16 * barHeight(count, Math.max(...counts)), [least, most] = durationsWith(bits);
    if (!count) return;
    const bar = makeShape("rect", { x: bits * 4, y: 16 - height, width: 3, height });
    bar.appendChild(makeShape("title", {})).textContent =
      `${formatCount(count)} from ${formatTime(least)} to ${formatTime(most)}`;
    sparks.append(bar);
  });
  return sparks;
}

/** @param {FunctionRow} row @param {Column} column */
function cellOf(row, column) {
  if (column === "name") {
    return saved ? row.shown : makeLink(row.shown, () => go({ name: row.name, bar: "" }));
  }
  const value = row[column];
  return column === "calls" ? formatCount(row.calls) : value ? formatTime(value) : "";
}

/** @param {FunctionRow[]} rows @param {number} limit @returns {HTMLElement[]} */
function makeFunctions(rows, limit) {
  const length = rows.reduce((most, row) => Math.max(most, row.counts ? row.counts.length : 0), 0);
  const columns = length ? COLUMNS : COLUMNS.slice(0, 4);
  const titles = columns.map(([column, text], index) => {
    const title = make("th", {}, makeLink(text, () => {
      const rises = column === order.column ? !order.rises : column === "name";
      Object.assign(order, { column, rises });
      part("functions").replaceChildren(...makeFunctions(rows, limit));
      part("functions").querySelectorAll("button")[index].focus();
    }));
    if (column === order.column) {
      title.setAttribute("aria-sort", order.rises ? "ascending" : "descending");
    }
    return title;
  });
  if (!rows.length) return [makeHint("There is no call or sample here.")];
  rows.sort((a, b) => {
    const one = a[order.column] || 0, other = b[order.column] || 0;
    return (Number(one > other) - Number(one < other)) * (order.rises ? 1 : -1);
  });
  const table = makeTable([...titles, make("th")], rows.slice(0, limit).map(row => [
    ...columns.map(([column]) => cellOf(row, column)),
    row.counts ? makeSparks(row.counts, length) : "",
  ]));
  const more = makeLink(`Show more of the other ${formatCount(rows.length - limit)}`,
    () => part("functions").replaceChildren(...makeFunctions(rows, 2 * limit)));
  return rows.length > limit ? [table, more] : [table];
}

function showFunctions() {
  if (part("functions").hidden) return;
  fill(part("functions"), async () =>
    makeFunctions(await askFunctions("functions", currentRange()), FUNCTIONS_AT_ONCE));
}
