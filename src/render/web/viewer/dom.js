/* Makes elements. A string only ever becomes a text node or an attribute's value. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} T
 * @param {T} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
  return parent;
}

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes
 */
function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string | Attributes} attributes a string is the class
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  return fill(withAttributes(document.createElement(tag), all), ...children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(withAttributes(element, attributes), ...children);
}

/** @param {string | Attributes} attributes @param {() => void} action @param {Child[]} children */
export function button(attributes, action, ...children) {
  const element = html("button", attributes, ...children);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/** A section of the page.
 * @param {string} id @param {string} title @param {string} caption @param {Child[]} children */
export function panel(id, title, caption, ...children) {
  const heading = html("div", "heading", html("h2", {}, title), html("p", "caption", caption));
  return html("section", { id, class: "panel" }, heading, ...children);
}

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const head = html("tr", {}, ...headings.map((heading) => html("th", {}, heading)));
  const body = rows.map((row) => html("tr", {}, ...row.map((cell) => html("td", {}, cell))));
  const whole = html("table", {}, html("thead", {}, head), html("tbody", {}, ...body));
  return html("div", "scroller", whole);
}

/** Refills `parent`, and hands the keyboard's focus on to the new element of the same `data-key`,
 * or else to the first that has a key.
 * @param {HTMLElement} parent @param {Child[]} children */
export function refill(parent, ...children) {
  const focused = parent.querySelector(":focus")?.getAttribute("data-key");
  fill(parent, ...children);
  if (!focused) return;
  const heir =
    parent.querySelector(`[data-key="${CSS.escape(focused)}"]`) ??
    parent.querySelector("[data-key]");
  /** @type {HTMLElement | null} */ (heir)?.focus({ preventScroll: true });
}

/** Scrolls to a section, and gives the focus to its last picture. @param {string} id */
export function reveal(id) {
  const section = /** @type {HTMLElement} */ (document.getElementById(id));
  const barHeight = document.getElementById("top")?.offsetHeight ?? 0;
  scrollBy(0, section.getBoundingClientRect().top - barHeight - 8);
  [...section.querySelectorAll("canvas")].pop()?.focus({ preventScroll: true });
}
