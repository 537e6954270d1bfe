/* One flame graph: its heading, its zoom, and its use by pointer and keyboard. */
import { pointerAt } from "../canvas.js";
import { button, fill, html, panel, reveal } from "../dom.js";
import { describeFrame } from "./details.js";
import { FLAME_ROW, layOutFlame, paintFlame } from "./paint.js";
import { FlameNode, FlameTree } from "./tree.js";
import { formatShare, formatTime } from "../format.js";
import { legend, partsOf } from "../kinds.js";
import { matchFrames } from "../matching.js";
import { hideTooltip, showTooltip } from "../tooltip.js";

/** @import { Box } from "./paint.js" */
/** @import { GraphKind } from "./tree.js" */
/** @import { Store } from "../store.js" */

const FEW_ROWS = 24;
/** Browsers limit a canvas's height. Zooming reaches what lies deeper still. */
const MANY_ROWS = 250;
/** A frame that the reader is led to is zoomed in on, if it is narrower than this. */
const LEGIBLE_WIDTH = 60;

export class FlameGraph {
  /** @param {Store} store @param {GraphKind} kind @param {string} title @param {string} caption */
  constructor(store, kind, title, caption) {
    this.store = store;
    this.tree = new FlameTree(store, kind);
    /** Any root will do until it is drawn. */
    this.zoomed = new FlameNode(null, 0, 0);
    /** @type {Box[]} */
    this.boxes = [];
    /** The box under the pointer or the keyboard. @type {Box | undefined} */
    this.current = undefined;
    this.maxRows = FEW_ROWS;

    const label = `${title} flame graph. Arrow keys move, Enter zooms in, Backspace zooms out.`;
    this.canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.cursor = html("div", { class: "cursor", hidden: "" });
    this.summary = html("div", "summary");
    this.status = html("div", "summary status");
    this.empty = html("p", "empty", "No such time in this selection.");
    this.reset = button("link reset", () => this.showAll(), "Reset zoom");
    this.deeper = button("link deeper", () => this.#deepen(), "Show deeper frames");
    this.element = panel(
      kind,
      title,
      caption,
      html("div", "flame-head", this.summary, this.status),
      html("div", "stage", this.canvas, this.cursor),
      this.empty,
      this.deeper,
    );
    this.#listen();
    store.graphs.set(kind, this);

    // It takes its likely room before it is first drawn.
    this.canvas.style.height = `${FEW_ROWS * FLAME_ROW}px`;
    this.empty.hidden = true;
    this.catchUp = store.watchInSight(
      this.element,
      ["selection", "invert", "byThread", "kernelFrames", "search", "dark", "width"],
      () => {
        this.#regrow();
        this.#draw();
      },
    );
  }

  /** Undoes the zoom, and takes the focus. */
  showAll() {
    this.catchUp();
    this.#zoom(this.tree.root);
    this.canvas.focus({ preventScroll: true });
  }

  /** Puts the search's match in sight and the focus on it. Returns whether there is one.
   * @param {number} [group] whose stack to find it in; by default the heaviest */
  showMatch(group) {
    const matches = matchFrames(this.store.model, this.store.state.search);
    if (!matches) return false;
    this.catchUp();
    group ??= this.tree.heaviestHolding(matches);
    if (group === undefined) return false;
    const node = this.tree.matchOn(group, matches);
    const legible = () => (this.#boxOf(node)?.width ?? 0) >= LEGIBLE_WIDTH;
    if (!legible()) this.#zoom(this.tree.root);
    if (!legible()) this.#zoom(node);
    reveal(this.element.id);
    this.#point(this.#boxOf(node));
    return true;
  }

  /** Builds the tree again if it is out of date, and keeps the zoom as far as its frames remain. */
  #regrow() {
    const names = this.zoomed.path().map(({ name }) => name);
    if (!this.tree.isCurrent(this.store)) this.tree = new FlameTree(this.store, this.tree.kind);
    this.zoomed = this.tree.descend(names);
  }

  #draw() {
    const { tree, store } = this;
    const total = tree.root.ns;
    const matches = matchFrames(store.model, store.state.search);
    const matched = matches ? tree.matchedNs(matches) : 0;
    const found = `${formatShare(matched, total)} matched, ${formatTime(matched)}`;
    const zoomShare = formatShare(this.zoomed.ns, total);
    fill(
      this.summary,
      html("strong", { class: "total", "data-ns": Math.round(total) }, formatTime(total)),
      legend(partsOf(tree.kindsOf(tree.root), store.model.kinds).map(({ name }) => name)),
    );
    fill(
      this.status,
      matches && html("mark", matched ? {} : "none", matched ? found : "No match"),
      this.zoomed.parent && html("span", "zoom", `zoomed to ${zoomShare}`),
      this.zoomed.parent && this.reset,
    );
    this.canvas.hidden = !total;
    this.empty.hidden = total > 0;

    const { boxes, cut } = layOutFlame(tree, this.zoomed, this.canvas.clientWidth, this.maxRows);
    this.boxes = boxes;
    this.deeper.hidden = !cut || this.maxRows === MANY_ROWS;
    paintFlame(this.canvas, tree, boxes, matches);
    this.#point(undefined);
  }

  /** @param {FlameNode} node */
  #zoom(node) {
    this.zoomed = node;
    this.#draw();
  }

  #deepen() {
    this.maxRows = MANY_ROWS;
    this.#draw();
    this.canvas.focus({ preventScroll: true });
  }

  /** @param {Box | undefined} box @param {MouseEvent} [event] */
  #point(box, event) {
    if (box !== this.current) this.details = box && describeFrame(this.tree, box.node);
    this.current = box;
    this.cursor.hidden = !box;
    if (!box) return hideTooltip();
    const [left, top, width] = [box.x, box.row * FLAME_ROW, box.width].map((n) => `${n}px`);
    Object.assign(this.cursor.style, { left, top, width });
    if (!event) this.cursor.scrollIntoView({ block: "nearest" });
    const edge = this.cursor.getBoundingClientRect();
    showTooltip(event?.clientX ?? edge.left, event?.clientY ?? edge.bottom, this.details ?? []);
  }

  /** @param {MouseEvent} event */
  #boxAt(event) {
    const { x, y } = pointerAt(this.canvas, event);
    const row = Math.floor(y / FLAME_ROW);
    return this.boxes.find((box) => box.row === row && x >= box.x && x < box.x + box.width);
  }

  /** @param {FlameNode} node */
  #boxOf(node) {
    return this.boxes.find((box) => box.node === node);
  }

  /** Returns whether the key means anything here. @param {string} key */
  #press(key) {
    const from = this.current ?? this.#boxOf(this.zoomed) ?? this.boxes[0];
    const middle = from.x + from.width / 2;
    /** @param {number} offset */
    const row = (offset) => this.boxes.filter((box) => box.row === from.row + offset);
    /** @param {FlameNode} node */
    const zoom = (node) => (this.#zoom(node), this.#boxOf(node));
    /** @type {Record<string, () => Box | undefined>} */
    const moves = {
      ArrowUp: () => row(-1).find((box) => box.x <= middle && middle <= box.x + box.width),
      ArrowDown: () => row(1).find((box) => from.ancestor || box.node.parent === from.node),
      ArrowLeft: () =>
        row(0)
          .filter((box) => box.x < from.x)
          .pop(),
      ArrowRight: () => row(0).find((box) => box.x > from.x),
      Enter: () => zoom(from.node),
      " ": () => zoom(from.node),
      Backspace: () => zoom(this.zoomed.parent ?? this.zoomed),
    };
    if (key === "Escape" && this.zoomed.parent) this.#point(zoom(this.tree.root));
    else if (key in moves) this.#point(moves[key]() ?? from);
    else return false;
    return true;
  }

  #listen() {
    const { canvas } = this;
    canvas.addEventListener("mousemove", (event) => this.#point(this.#boxAt(event), event));
    canvas.addEventListener("mouseleave", () => this.#point(undefined));
    canvas.addEventListener("keyup", ({ key }) => {
      if (key === "Tab") this.#point(this.#boxOf(this.zoomed));
    });
    canvas.addEventListener("blur", () => this.#point(undefined));
    canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (!box) return;
      this.#zoom(box.node);
      this.#point(this.#boxOf(box.node), event); // a finger cannot hover
    });
    canvas.addEventListener("keydown", (event) => {
      if (!event.altKey && this.#press(event.key)) event.preventDefault();
    });
  }
}
