/* The bar that stays in view: search, switches, filters, and a chip for each filter in force. */
import { MIN_WAITS, minWaitControl, switchControl, textControl } from "./controls.js";
import { button, html, refill } from "./dom.js";
import { formatRange, formatTime, shorten } from "./format.js";
import { goToMatch } from "./frame_finder.js";
import { compilePattern, threadId } from "./matching.js";
import { noFilters } from "./store.js";

/** @import { Store } from "./store.js" */

/** Sets of kinds that answer a common question. */
const KIND_PRESETS = {
  Contention: ["lock", "deadlock", "condition", "channel"],
  "I/O": ["disk", "fault", "network", "pipe", "poll"],
  Scheduler: ["runqueue", "throttled", "frozen", "gc"],
};

/** @param {Store} store */
function kindPresets(store) {
  return Object.entries(KIND_PRESETS).map(([label, names]) => {
    const kinds = names.map((name) => store.model.kinds.indexOf(name));
    const chosen = () => `${store.state.kinds}` === `${kinds}`;
    const toggle = () => store.set({ kinds: chosen() ? [] : kinds });
    const control = button(
      { class: "switch", title: names.join(", "), "data-preset": label },
      toggle,
      label,
    );
    store.watch(["kinds"], () => control.setAttribute("aria-pressed", `${chosen()}`));
    return control;
  });
}

/** @param {Store} store */
function filterDrawer(store) {
  const presets = store.model.report.presets.join(", ");
  /** @param {string} label @param {HTMLElement} control */
  const field = (label, control) => html("label", {}, html("span", {}, label), control);
  /** @param {string} label @param {(HTMLElement | "" | undefined)[]} controls */
  const set = (label, ...controls) =>
    html(
      "div",
      { role: "group", "aria-label": label },
      html("span", {}, label),
      html("div", "row", ...controls),
    );
  return html(
    "div",
    { id: "filters", hidden: "" },
    field("Only stacks with", textControl(store, "include", { placeholder: "text or /regex/" })),
    field("No stacks with", textControl(store, "exclude", { placeholder: "text or /regex/" })),
    field("Threads", textControl(store, "thread", { placeholder: "name, tid N or pid N" })),
    field("Waits of at least", minWaitControl(store)),
    set(
      "Presets",
      ...kindPresets(store),
      presets && switchControl(store, "presets", presets, "Judge waits by these runtimes' presets"),
    ),
    set(
      "Frames",
      switchControl(store, "byThread", "Thread", "Begin each stack with its thread's name"),
      switchControl(store, "kernelFrames", "Kernel", "Show the kernel's frames"),
    ),
  );
}

const INVALID_PATTERN = "not a valid regular expression";

/** @param {Store} store @param {keyof Store["selection"]["hidden"]} key */
function filterEffect({ state, selection: { hidden, hiddenWoken } }, key) {
  const value = state[key];
  if (typeof value === "string" && !compilePattern(value)) return INVALID_PATTERN;
  if (!hidden[key] && hiddenWoken[key]) return `hides ${formatTime(hiddenWoken[key])} of wakers`;
  return `hides ${formatTime(hidden[key])}`;
}

/** @param {Store} store */
function filterChips(store) {
  const { model, state } = store;
  const byId = threadId(state.thread);
  const labels = {
    range: state.range && formatRange(state.range),
    thread: byId ? `${byId.column} ${byId.id}` : state.thread && `thread ${state.thread}`,
    include: state.include && `with ${state.include}`,
    exclude: state.exclude && `without ${state.exclude}`,
    minDigits: state.minDigits && `waits from ${MIN_WAITS.get(state.minDigits)}`,
    finding: state.finding && `finding ${state.finding}`,
    kinds: state.kinds.map((kind) => model.kinds[kind]).join(", "),
  };
  const chips = /** @type {(keyof labels)[]} */ (Object.keys(labels)).flatMap((key) => {
    const label = labels[key];
    if (!label) return [];
    const hid = key !== "range" && html("span", "muted", filterEffect(store, key));
    const remove = () => store.set({ [key]: noFilters()[key] });
    const attributes = { class: "chip", title: "Remove this filter", "data-key": key };
    return [button(attributes, remove, shorten(label, 60), hid)];
  });
  const clear = button(
    { class: "link", "data-key": "all" },
    () => store.set(noFilters()),
    "Clear all",
  );
  const invalid =
    !compilePattern(state.search) && html("span", "invalid", `Search: ${INVALID_PATTERN}`);
  return [...chips, chips.length > 1 && clear, invalid];
}

/** @param {Store} store */
export function toolbarSection(store) {
  const drawer = filterDrawer(store);
  const toggleDrawer = () => {
    drawer.hidden = !drawer.hidden;
    opener.setAttribute("aria-expanded", `${!drawer.hidden}`);
    opener.focus({ preventScroll: true }); // so that Tab leads into the drawer
  };
  const opener = button(
    { id: "open-filters", class: "switch", "aria-expanded": "false", "aria-controls": "filters" },
    toggleDrawer,
    "Filters",
  );
  const chips = html("div", { id: "chips", class: "row" });
  store.watch(["selection", "search"], () => {
    const hadFocus = chips.contains(document.activeElement);
    refill(chips, ...filterChips(store));
    if (hadFocus && !chips.contains(document.activeElement)) opener.focus({ preventScroll: true });
  });
  const search = textControl(store, "search", {
    placeholder: "Search: text or /regex/",
    "aria-label": "Search frames",
  });
  search.addEventListener("keydown", ({ key }) => key === "Enter" && goToMatch(store));

  const controls = html(
    "div",
    "row",
    search,
    switchControl(store, "idle", "Idle", "Also show the waits judged idle (d)"),
    switchControl(store, "invert", "Invert", "Merge stacks from their innermost frames (i)"),
    opener,
  );
  return html("div", { id: "toolbar" }, controls, drawer, chips);
}
