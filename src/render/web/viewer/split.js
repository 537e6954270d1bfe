/* Where the wall-clock time went: by state, and by kind of wait. A kind's row filters by it. */
import { button, html, panel, refill } from "./dom.js";
import { capitalised, formatShare, formatTime } from "./format.js";
import { partsOf, splitBar, swatch } from "./kinds.js";
import { BLOCKED, STATES } from "./model.js";
import { sum } from "./numbers.js";

/** @import { Store } from "./store.js" */

/** The threads' own counters are exact, but follow no filter but that of threads.
 * @param {Store} store */
function timeByState({ model, state, selection }) {
  const narrowed = state.range || selection.hiders.some(([key]) => key !== "thread");
  if (narrowed || model.report.filters.length)
    return { exact: false, times: [...selection.byState] };
  const threads = model.targets.filter((thread) => selection.threads[thread]);
  const times = STATES.map((name) => sum(threads.map((thread) => model.threads[name][thread])));
  const idle = Math.min(times[BLOCKED], selection.byState[STATES.length]);
  times[BLOCKED] -= idle;
  return { exact: true, times: [...times, idle] };
}

/** @param {Store} store */
function stateSplit(store) {
  const { exact, times } = timeByState(store);
  const parts = partsOf(times, [...STATES, "idle"]);
  const whole = sum(times);
  const figures = parts.map(({ name, ns }) =>
    html(
      "div",
      { "data-state": name, "data-ns": Math.round(ns) },
      html("strong", {}, formatShare(ns, whole)),
      html("span", {}, swatch(name), name),
      html("span", "muted", formatTime(ns)),
    ),
  );
  const source = exact ? "counted exactly" : "from samples";
  return [
    html("p", "caption", `${formatTime(whole)} of thread time, ${source}.`),
    splitBar(parts),
    html("div", "states", ...figures),
  ];
}

/** @param {Store} store @param {string} title @param {Float64Array} times */
function kindSplit(store, title, times) {
  const parts = partsOf(times, store.model.kinds).sort((a, b) => b.ns - a.ns);
  const chosen = store.state.kinds;
  const rows = parts.map(({ name, ns }) => {
    const kind = store.model.kinds.indexOf(name);
    const pressed = chosen.includes(kind);
    const toggled = pressed ? chosen.filter((other) => other !== kind) : [...chosen, kind];
    return button(
      { class: "kind", "aria-pressed": `${pressed}`, "data-kind": name, "data-key": title + name },
      () => store.set({ kinds: toggled }),
      html("span", {}, name),
      splitBar([{ name, ns }], parts[0].ns),
      html("span", {}, formatTime(ns)),
      html("span", "muted", formatShare(ns, sum(times))),
    );
  });
  return rows.length ? [html("h3", {}, title), ...rows] : [];
}

/** @param {Store} store */
export function splitSection(store) {
  const content = html("div");
  store.watch(["selection"], () => {
    const { byKind, tasksByKind } = store.selection;
    refill(
      content,
      ...stateSplit(store),
      ...kindSplit(store, store.state.idle ? "By kind" : "By kind, without idle time", byKind),
      ...kindSplit(store, `${capitalised(store.model.taskWords.plural)} by kind`, tasksByKind),
    );
  });
  return panel("split", "Where the time went", "", content);
}
