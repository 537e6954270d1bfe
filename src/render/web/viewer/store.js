/* What the reader has chosen. Sections change it with set(), and redraw themselves in watch(). */
import { Selected } from "./selection.js";

/** @import { FlameGraph } from "./flame/graph.js" */
/** @import { GraphKind } from "./flame/tree.js" */
/** @import { Model } from "./model.js" */

/** With more groups than this, a picture takes long enough to put off while it is out of sight. */
const MANY_GROUPS = 20000;
/** How far outside the window a section still counts as in sight, in pixels. */
const SIGHT_MARGIN = 100;

/** @returns the state's filters when none is set */
export function noFilters() {
  return {
    /** @type {[number, number] | null} */
    range: null,
    thread: "",
    include: "",
    exclude: "",
    /** The kinds to keep; none keeps all. @type {number[]} */
    kinds: [],
    /** Of the shortest wait to keep, in nanoseconds: 7 is 1 ms. */
    minDigits: 0,
    /** The rank of the one finding to keep, or 0. */
    finding: 0,
  };
}

/** @param {Model} model */
function firstState(model) {
  return {
    ...noFilters(),
    /** A program that only waits still shows where. */
    idle: model.showIdle || model.report.findings.every(({ idle }) => idle),
    presets: true,
    search: "",
    invert: false,
    byThread: true,
    kernelFrames: true,
    dark: false,
    /** Of the window: canvases are painted again when it changes. */
    width: 0,
  };
}

/** @typedef {ReturnType<typeof firstState>} State */
/** @typedef {keyof State | "selection"} Topic */

export class Store {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.state = firstState(model);
    this.selection = new Selected(model, this.state);
    /** @type {{topics: Topic[], redraw: () => void}[]} */
    this.watchers = [];
    /** In the order of the page. @type {Map<GraphKind, FlameGraph>} */
    this.graphs = new Map();
    /** Runs the redraws of a change. @type {(redraw: () => void) => void} */
    this.around = (redraw) => redraw();
  }

  /** `redraw` runs in start(), and whenever one of the topics changes.
   * @param {Topic[]} topics @param {() => void} redraw */
  watch(topics, redraw) {
    this.watchers.push({ topics, redraw });
  }

  /** As watch(), but in a large report a section is redrawn only when it is seen, used or printed.
   * Returns a function that redraws it now, if it is out of date.
   * @param {HTMLElement} section @param {Topic[]} topics @param {() => void} redraw */
  watchInSight(section, topics, redraw) {
    let stale = false;
    const catchUp = () => {
      if (!stale) return;
      stale = false;
      redraw();
    };
    const inSight = () => {
      const { top, bottom } = section.getBoundingClientRect();
      return bottom > -SIGHT_MARGIN && top < innerHeight + SIGHT_MARGIN;
    };
    const observer = new IntersectionObserver(() => stale && inSight() && this.around(catchUp), {
      rootMargin: `${SIGHT_MARGIN - 1}px`,
    });
    this.watch(topics, () => {
      stale = true;
      if (this.model.groupCount <= MANY_GROUPS || inSight()) catchUp();
    });
    observer.observe(section);
    section.addEventListener("focusin", catchUp);
    addEventListener("beforeprint", catchUp);
    return catchUp;
  }

  /** Call it once the sections are in the document, and so have their sizes. */
  start() {
    for (const { redraw } of this.watchers) redraw();
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    const keys = /** @type {(keyof State)[]} */ (Object.keys(changes));
    /** @type {Topic[]} */
    const changed = keys.filter((key) => `${changes[key]}` !== `${this.state[key]}`);
    Object.assign(this.state, changes);
    if (changed.some((key) => key in noFilters() || key === "idle" || key === "presets")) {
      this.selection = new Selected(this.model, this.state);
      changed.push("selection");
    }
    this.around(() => {
      for (const { topics, redraw } of this.watchers) {
        if (topics.some((topic) => changed.includes(topic))) redraw();
      }
    });
  }
}
