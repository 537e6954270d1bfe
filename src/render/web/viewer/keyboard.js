/* The keys that work anywhere on the page, and the list of all keys. */
import { button, html } from "./dom.js";
import { noFilters } from "./store.js";

/** @import { Store } from "./store.js" */

const KEY_HELP = [
  ["/", "Search frames; Enter goes to the heaviest match"],
  ["f", "Open or close the filters"],
  ["d", "Show or hide idle time"],
  ["i", "Invert the flame graphs"],
  ["t", "Light or dark"],
  ["Esc", "Undo a graph's zoom, or else the search, or else the filters"],
  ["Tab", "Go to the next control or picture"],
  ["\u2190 \u2191 \u2192 \u2193", "In a flame graph: go to the next frame"],
  ["Enter or Space, Backspace", "In a flame graph: zoom in, zoom out"],
  ["Enter or Space", "On a slow request: open its waterfall. On a step: show its stack"],
  ["+ \u2212 \u2190 \u2192", "In the timeline: narrow, widen or move the range"],
  [
    "\u2191 \u2193 n p",
    "In the timeline's lanes: go to another thread, or its next or previous wait",
  ],
];

export function helpDialog() {
  const rows = KEY_HELP.flatMap(([keys, effect]) => [
    html("dt", {}, html("kbd", {}, keys)),
    html("dd", {}, effect),
  ]);
  const dialog = html(
    "dialog",
    { id: "help", class: "panel" },
    html("h2", {}, "Keys"),
    html("dl", {}, ...rows),
  );
  dialog.append(button("switch", () => dialog.close(), "Close"));
  return dialog;
}

/** @param {Store} store @param {HTMLDialogElement} help */
export function listenForKeys(store, help) {
  const { state } = store;
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => {
      const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
      search.focus({ preventScroll: true });
      search.select();
    },
    "?": () => help.showModal(),
    f: () => document.getElementById("open-filters")?.click(),
    d: () => store.set({ idle: !state.idle }),
    i: () => store.set({ invert: !state.invert }),
    t: () => store.set({ dark: !state.dark }),
    Escape: () => store.set(state.search ? { search: "" } : noFilters()),
  };
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || help.open)
      return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Escape") target.blur();
    } else if (key in actions) {
      event.preventDefault();
      actions[key]();
    }
  });
}
