// Turns an SVG flame graph's header into HTML, which wraps to any width, adds the controls that
// flame_svg.js works, and keeps it all in sight above a graph that is taller than the window.
(function () {
  "use strict";

  const svg = /** @type {SVGSVGElement} */ (document.querySelector("svg.flame"));
  const header = svg.getElementById("header");
  const layer = svg.getElementById("frames");
  if (!layer.firstElementChild) return;

  /**
   * @param {string} tag
   * @param {Record<string, string>} attributes
   * @param {(Node | string)[]} children
   */
  function html(tag, attributes, ...children) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  /** @param {string} id */
  function line(id) {
    const text = header.querySelector(`#${id}`)?.textContent;
    return text ? html("div", { id }, text) : "";
  }

  /** @param {Element} entry */
  function legendEntry(entry) {
    const swatch = html("i", { style: `background: ${entry.children[0].getAttribute("fill")}` });
    const weight = entry.getAttribute("data-weight") ?? "0";
    const label = html("span", { "data-weight": weight }, entry.textContent ?? "");
    return html("span", { class: "legend" }, swatch, label);
  }

  const controls = html(
    "div",
    { class: "controls" },
    html("button", { id: "reset", hidden: "" }, "Reset zoom"),
    html("button", { id: "idle", hidden: "" }),
    html("input", {
      id: "search",
      type: "search",
      placeholder: "Search: text or /regex/",
      "aria-label": "Search frames",
      spellcheck: "false",
      autocapitalize: "off",
    }),
  );
  const content = html(
    "div",
    { class: "header" },
    html("div", { class: "top" }, line("title"), controls),
    line("subtitle"),
    line("warning"),
    html("div", { class: "legends" }, ...Array.from(svg.querySelectorAll(".legend"), legendEntry)),
    html(
      "div",
      { class: "status" },
      html("span", { id: "details" }),
      html("span", { id: "matched", role: "status" }),
    ),
  );
  const holder = document.createElementNS(svg.namespaceURI, "foreignObject");
  const writtenHeight = Number(header.firstElementChild?.getAttribute("height"));
  const framesHeight = Number(svg.getAttribute("height")) - writtenHeight;

  function pin() {
    const hidden = Math.max(0, -svg.getBoundingClientRect().top);
    header.setAttribute("transform", `translate(0 ${hidden})`);
  }

  function fit() {
    const height = content.offsetHeight;
    holder.setAttribute("height", `${height}`);
    layer.setAttribute("transform", `translate(0 ${height - writtenHeight})`);
    svg.setAttribute("height", `${height + framesHeight}`);
  }

  // Without this, a phone lays the file out for a desktop and shrinks it.
  if (svg.parentNode === document)
    svg.append(html("meta", { name: "viewport", content: "width=device-width, initial-scale=1" }));
  if (svg.dataset.fluid === "1") svg.setAttribute("width", "100%");
  holder.setAttribute("width", "100%");
  holder.append(content);
  header.replaceChildren(holder);
  fit();
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(content);
  window.addEventListener("scroll", pin);
})();
