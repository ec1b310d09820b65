// Makes and finds elements. A traced program's text only ever becomes a text node.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function makeShape(tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  return shape;
}

/** @param {string} text @param {() => void} onclick */
function makeLink(text, onclick) {
  return make("button", { className: "link", onclick }, text);
}

/** @param {string} text */
function makeHint(text) {
  return make("p", { className: "hint" }, text);
}

/** @param {HTMLElement[]} titles @param {(Node | string)[][]} rows */
function makeTable(titles, rows) {
  const lines = rows.map(row => make("tr", {}, ...row.map(cell => make("td", {}, cell))));
  const head = make("thead", {}, make("tr", {}, ...titles));
  return make("table", {}, head, make("tbody", {}, ...lines));
}

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function field(id) {
  return /** @type {HTMLInputElement} */ (part(id));
}

/** @param {Element} element @param {boolean} isPressed */
function press(element, isPressed) {
  element.setAttribute("aria-pressed", String(isPressed));
}
