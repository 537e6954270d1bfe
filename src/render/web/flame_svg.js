// Zoom and search for an SVG flame graph, as a file of its own or inside a page.
// The frames stand in the document each before its children, and those from left to right.
(function () {
  "use strict";

  /**
   * @typedef {object} Frame
   * @property {SVGElement} group
   * @property {string} name
   * @property {string} tooltip as it was written, with idle time counted
   * @property {number} depth
   * @property {number} start the weight to its left
   * @property {number} weight
   * @property {number} busyStart the same with idle time hidden
   * @property {number} idleWithin the part of `weight` that is idle
   * @property {Frame | undefined} parent
   * @property {Frame[]} children
   */

  const HINT = "Click to zoom, / to search, Esc to reset; arrows and Enter move and zoom.";
  const PAGE_HINT = "Click to zoom, / to search, Esc to reset; Tab to a frame, then arrows and Enter.";
  /** @type {[ns: number, unit: string][]} */
  const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];
  const THINNEST_PIXELS = 0.1;

  /**
   * @param {ParentNode} parent
   * @param {string} selector
   */
  function find(parent, selector) {
    const element = parent.querySelector(selector);
    if (!element) throw new Error(`the flame graph has no ${selector}`);
    return /** @type {HTMLElement} */ (element);
  }

  /**
   * @param {Element} element
   * @param {string} name
   */
  function numberOf(element, name) {
    return Number(element.getAttribute(`data-${name}`));
  }

  const svg = find(document, "svg.flame");
  const standalone = svg === document.documentElement;
  const layer = find(svg, "#frames");
  const header = find(svg, "#header");
  const details = find(svg, "#details");
  const margin = numberOf(svg, "margin");
  const labelInset = numberOf(svg, "label-inset");
  const characterWidth = numberOf(svg, "character-width");
  const inverted = numberOf(svg, "inverted") === 1;

  /** Where its next child starts. @param {Frame | undefined} parent */
  function busyStartUnder(parent) {
    const last = parent?.children.at(-1);
    return last ? last.busyStart + last.weight - last.idleWithin : (parent?.busyStart ?? 0);
  }

  function readFrames() {
    /** @type {Frame[]} */
    const path = [];
    return Array.from(layer.querySelectorAll("g"), (group) => {
      const depth = numberOf(group, "depth");
      /** @type {Frame} */
      const frame = {
        group,
        name: group.getAttribute("data-name") ?? "",
        tooltip: group.children[0].textContent ?? "",
        depth,
        start: numberOf(group, "start"),
        weight: numberOf(group, "weight"),
        busyStart: busyStartUnder(path[depth - 1]),
        idleWithin: numberOf(group, "idle"),
        parent: path[depth - 1],
        children: [],
      };
      frame.parent?.children.push(frame);
      path[depth] = frame;
      return frame;
    });
  }

  const frames = readFrames();
  if (frames.length === 0) return;

  const byGroup = new Map(frames.map((frame) => [frame.group, frame]));
  const matched = find(svg, "#matched");
  const reset = find(svg, "#reset");
  const idleButton = find(svg, "#idle");
  const search = /** @type {HTMLInputElement} */ (find(svg, "#search"));
  let zoomed = frames[0];
  /** Where the keys act, and the graph's one stop for Tab. */
  let current = frames[0];
  /** @type {Set<Frame>} the zoomed frame and all above it */
  let inView = new Set();
  // Parked threads would squeeze all else into a corner, so they start hidden.
  const canHideIdle = frames[0].idleWithin > 0 && frames[0].idleWithin < frames[0].weight;
  let idleHidden = canHideIdle;

  /** @param {Frame} frame */
  const weightOf = (frame) => frame.weight - (idleHidden ? frame.idleWithin : 0);
  /** @param {Frame} frame */
  const startOf = (frame) => (idleHidden ? frame.busyStart : frame.start);
  /** @param {number} share */
  const percent = (share) => `${(100 * share).toFixed(1)}%`;

  /**
   * @param {string} text
   * @param {number} pixels
   */
  function fitted(text, pixels) {
    const room = Math.floor(pixels / characterWidth);
    if (room < 3) return "";
    let used = 0;
    let start = "";
    for (const character of text) {
      used += character >= "\u1100" ? 2 : 1;
      if (used > room) return `${start}\u2026`;
      if (used < room) start += character;
    }
    return text;
  }

  /**
   * @param {Frame} frame
   * @param {number} x
   * @param {number} width
   */
  function place(frame, x, width) {
    const [, rect, label] = frame.group.children;
    rect.setAttribute("x", x.toFixed(2));
    rect.setAttribute("width", width.toFixed(2));
    label.setAttribute("x", (x + labelInset).toFixed(2));
    label.textContent = fitted(frame.name, width - 2 * labelInset);
  }

  function fullWidth() {
    return svg.getBoundingClientRect().width - 2 * margin;
  }

  /** Its shares are of the time that is drawn. */
  function drawLegend() {
    for (const label of svg.querySelectorAll(".legend span:not([data-weight='0'])")) {
      const kind = label.textContent?.split(" ")[0];
      const share = percent(numberOf(label, "weight") / weightOf(frames[0]));
      label.textContent = `${kind} ${idleHidden && kind === "idle" ? "hidden" : share}`;
    }
  }

  function draw() {
    const full = fullWidth();
    const scale = full / weightOf(zoomed);
    const ancestors = new Set();
    for (let frame = zoomed.parent; frame; frame = frame.parent) ancestors.add(frame);
    inView = new Set([zoomed]);
    for (const frame of frames) {
      if (frame.parent && inView.has(frame.parent)) inView.add(frame);
      const isAncestor = ancestors.has(frame);
      const width = weightOf(frame) * scale;
      const isShown = inView.has(frame) && width >= THINNEST_PIXELS;
      frame.group.classList.toggle("ancestor", isAncestor);
      frame.group.classList.toggle("hidden", !isShown && !isAncestor);
      if (isAncestor) place(frame, margin, full);
      if (isShown) place(frame, margin + (startOf(frame) - startOf(zoomed)) * scale, width);
    }
    drawLegend();
    reset.toggleAttribute("hidden", zoomed === frames[0]);
    const idleShare = percent(frames[0].idleWithin / frames[0].weight);
    idleButton.textContent = `${idleHidden ? "Show" : "Hide"} idle (${idleShare})`;
  }

  /**
   * As in the HTML report: any part of a name, "a whole name", or a /regular expression/.
   * @param {string} text
   * @returns {((name: string) => boolean) | null} null for an expression that is not valid
   */
  function matcher(text) {
    const [inside, lower] = [text.slice(1, -1), text.toLowerCase()];
    if (/^".+"$/.test(text)) return (name) => name === inside;
    if (!/^\/.+\/$/.test(text)) return (name) => name.toLowerCase().includes(lower);
    try {
      const pattern = new RegExp(inside, "i");
      return (name) => pattern.test(name);
    } catch {
      return null;
    }
  }

  function highlight() {
    const matches = matcher(search.value);
    const searching = search.value !== "" && matches !== null;
    // A match above another, as in recursion, is time that was already counted.
    const counted = new Set();
    let weight = 0;
    let weightInView = 0;
    for (const frame of frames) {
      const isMatch = searching && frame.depth > 0 && matches(frame.name);
      const isCounted = counted.has(frame.parent);
      frame.group.classList.toggle("match", isMatch);
      if (isMatch || isCounted) counted.add(frame);
      if (isMatch && !isCounted) weight += weightOf(frame);
      if (isMatch && !isCounted && inView.has(frame)) weightInView += weightOf(frame);
    }
    if (counted.has(zoomed)) weightInView = weightOf(zoomed);

    const bound = numberOf(svg, "whole") ? "" : "at least ";
    const ofWhat = idleHidden ? " without idle" : "";
    const ofZoom = zoomed.parent ? ` (${percent(weightInView / weightOf(zoomed))} of the zoom)` : "";
    layer.classList.toggle("searching", searching);
    matched.textContent = searching
      ? `Matched ${bound}${percent(weight / weightOf(frames[0]))}${ofWhat}${ofZoom}`
      : "";
    if (!matches) matched.textContent = "Not a valid regular expression";
  }

  /** With the time that the frame is drawn for, and the share that a search for it gives.
   * @param {Frame} frame */
  function tooltipOf(frame) {
    if (!idleHidden) return frame.tooltip;
    const ns = weightOf(frame);
    const [size, unit] = UNITS.find(([least]) => ns >= least) ?? [1, "ns"];
    const time = `${ns >= 100 * size ? Math.round(ns / size) : (ns / size).toPrecision(3)} ${unit}`;
    const first = `${frame.name} (${time}, ${percent(ns / weightOf(frames[0]))} without idle)`;
    const rest = frame.tooltip.split("\n").slice(1);
    return [first, ...rest.filter((line) => line !== "mostly idle")].join("\n");
  }

  /** @param {Frame | undefined} frame */
  function describe(frame) {
    const text = frame ? tooltipOf(frame) : standalone ? HINT : PAGE_HINT;
    if (frame) frame.group.children[0].textContent = text;
    details.textContent = text.replaceAll("\n", " \u00b7 ");
  }

  /** @param {Frame} frame */
  function makeCurrent(frame) {
    current.group.removeAttribute("tabindex");
    current = frame;
    frame.group.setAttribute("tabindex", "0");
  }

  /** @param {Frame} frame */
  function zoom(frame) {
    zoomed = frame;
    if (frame !== current) makeCurrent(frame);
    draw();
    highlight();
  }

  /** Scrolls no further than it takes, and clear of the header. @param {Element} element */
  function bringIntoSight(element) {
    const { top, bottom } = element.getBoundingClientRect();
    const ceiling = element === header ? 0 : header.getBoundingClientRect().height;
    if (top < ceiling - 1) window.scrollBy(0, top - ceiling);
    else if (bottom > window.innerHeight) window.scrollBy(0, bottom - window.innerHeight + margin);
  }

  /** @param {Frame} frame */
  const isDrawn = (frame) => !frame.group.classList.contains("hidden");

  /** @param {Frame | undefined} frame */
  function moveTo(frame = current) {
    if (!isDrawn(frame)) zoom(frame);
    if (frame !== current) makeCurrent(frame);
    frame.group.focus({ preventScroll: true });
    bringIntoSight(frame.group);
    describe(frame);
  }

  /** @param {Frame} frame */
  function zoomAndMoveTo(frame) {
    zoom(frame);
    moveTo(frame);
  }

  /** @param {number} step */
  function neighbour(step) {
    const row = frames.filter((frame) => frame.depth === current.depth && isDrawn(frame));
    return row[row.indexOf(current) + step];
  }

  function heaviestMatch() {
    const matches = frames.filter((frame) => frame.group.classList.contains("match"));
    return matches.filter(weightOf).sort((a, b) => weightOf(b) - weightOf(a))[0];
  }

  function heaviestChild() {
    return current.children.filter(isDrawn).sort((a, b) => weightOf(b) - weightOf(a))[0];
  }

  function toggleIdle() {
    if (!canHideIdle) return;
    idleHidden = !idleHidden;
    zoom(weightOf(zoomed) > 0 ? zoomed : frames[0]);
    describe(undefined);
  }

  function resetAll() {
    const hadFocus = svg.contains(document.activeElement);
    search.value = "";
    zoom(frames[0]);
    if (hadFocus) current.group.focus({ preventScroll: true });
  }

  function startSearch() {
    bringIntoSight(header);
    search.focus({ preventScroll: true });
    search.select();
  }

  /** @typedef {Record<string, () => void>} Keys */
  /** @type {Keys} */
  const searchKeys = { Escape: resetAll, Enter: () => moveTo(heaviestMatch()) };
  /** @type {Keys} */
  const pageKeys = { Escape: resetAll, "/": startSearch, d: toggleIdle };
  /** @type {Keys} */
  const frameKeys = {
    ...pageKeys,
    Enter: () => zoomAndMoveTo(current),
    " ": () => zoomAndMoveTo(current),
    Backspace: () => zoomAndMoveTo(zoomed.parent ?? zoomed),
    ArrowLeft: () => moveTo(neighbour(-1)),
    ArrowRight: () => moveTo(neighbour(1)),
    ArrowUp: () => moveTo(inverted ? current.parent : heaviestChild()),
    ArrowDown: () => moveTo(inverted ? heaviestChild() : current.parent),
  };

  /** Inside a page, the arrows and Space scroll it until a frame has the focus.
   * @param {Event} event */
  function keysFor(event) {
    if (event.target === search) return searchKeys;
    if (event.target instanceof HTMLButtonElement) return pageKeys;
    return standalone || frameAt(event) ? frameKeys : pageKeys;
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const { key, ctrlKey, metaKey, altKey } = event;
    const keys = keysFor(event);
    if (key === "f" && (ctrlKey || metaKey) && standalone) startSearch();
    else if (Object.hasOwn(keys, key) && !(ctrlKey || metaKey || altKey)) keys[key]();
    else return;
    event.preventDefault();
  }

  /** @param {Event} event */
  function frameAt({ target }) {
    const group = target instanceof Element ? target.closest("g") : null;
    return group ? byGroup.get(group) : undefined;
  }

  idleButton.hidden = !canHideIdle;
  makeCurrent(current);
  draw();
  describe(undefined);
  layer.addEventListener("click", (event) => zoomAndMoveTo(frameAt(event) ?? zoomed));
  layer.addEventListener("mouseover", (event) => describe(frameAt(event)));
  layer.addEventListener("mouseleave", () => describe(undefined));
  reset.addEventListener("click", () => {
    zoom(frames[0]);
    current.group.focus({ preventScroll: true }); // the button is gone
  });
  idleButton.addEventListener("click", toggleIdle);
  search.addEventListener("input", highlight);
  window.addEventListener("focusin", (event) => frameAt(event) && describe(current));
  window.addEventListener("resize", draw);
  window.addEventListener("keydown", onKey);
  if (standalone && !inverted) window.scrollTo(0, svg.getBoundingClientRect().height);
})();
