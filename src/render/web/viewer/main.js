/* Puts the page together. A section is a function from the store to an element. */
import { aboutSection, caveatList } from "./about.js";
import { switchControl } from "./controls.js";
import { button, html } from "./dom.js";
import { findingsSection } from "./findings.js";
import { FlameGraph } from "./flame/graph.js";
import { capitalised, counted, formatTime } from "./format.js";
import { helpDialog, listenForKeys } from "./keyboard.js";
import { Model } from "./model.js";
import { requestSections } from "./request/section.js";
import { splitSection } from "./split.js";
import { steadier } from "./steady.js";
import { Store } from "./store.js";
import { timelineSection } from "./timeline/section.js";
import { toolbarSection } from "./toolbar.js";
import { tooltip } from "./tooltip.js";
import { unpack } from "./unpack.js";
import { waitsSection } from "./waits.js";

/** @import { GraphKind } from "./flame/tree.js" */

/** @param {Model} model @returns {Record<GraphKind, [title: string, caption: string]>} */
const graphHeadings = ({ taskWords: { plural } }) => ({
  request: [
    "Request time",
    "What requests waited for, in the whole report. Only the filters of frames and kinds apply.",
  ],
  wall: [
    "Wall clock",
    "Running and waiting together. Callers are above what they call; click to zoom.",
  ],
  task: [capitalised(plural), `Where ${plural} waited while they were on no thread.`],
  cpu: ["On CPU", "Where threads ran."],
  offcpu: ["Off CPU", "Where threads were blocked."],
  wakeup: ["Wakers", "Blocked time, under the stack that ended each wait."],
  outside: ["Outside the target", "Threads that were followed because they woke a target."],
});

/** @param {Store} store @param {HTMLDialogElement} help */
function pageHeader(store, help) {
  const {
    targets,
    threads,
    text,
    report,
    window: [from, to],
  } = store.model;
  const names = [...new Set(targets.map((thread) => text[threads.process[thread]]))];
  const others = names.length > 3 ? ` and ${names.length - 3} more` : "";
  const title = names.slice(0, 3).join(", ") + others || report.target;
  const facts = [report.target, formatTime(to - from), counted(targets.length, "thread")];
  document.title = `${title} \u2013 wallprof`;
  const heading = [
    html("span", "brand", "wallprof"),
    html("h1", {}, title),
    html("span", "facts muted", facts.filter(Boolean).join(" \u00b7 ")),
  ];
  const controls = [
    switchControl(store, "dark", "Dark", "Light or dark (t)"),
    button({ class: "switch", id: "open-help" }, () => help.showModal(), "Keys"),
  ];
  return html("header", {}, html("div", "title", ...heading), html("div", "row", ...controls));
}

/** @param {Store} store @param {HTMLElement} lead */
function pageSections(store, lead) {
  /** @param {GraphKind} kind */
  const graph = (kind) => new FlameGraph(store, kind, ...graphHeadings(store.model)[kind]).element;
  return html(
    "main",
    {},
    caveatList(store.model),
    ...requestSections(store),
    store.model.firstRequestGroup < store.model.groupCount && graph("request"),
    lead,
    timelineSection(store),
    store.model.hasTasks && graph("task"),
    graph("wall"),
    html("div", "pair", graph("cpu"), graph("offcpu")),
    waitsSection(store),
    graph("wakeup"),
    store.model.hasOutsiders && graph("outside"),
    aboutSection(store.model),
  );
}

/** Call it before the sections are made, so that they paint in the theme that it sets.
 * @param {Store} store */
function followSystemTheme(store) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  store.state.dark = system.matches;
  store.watch(["dark"], () => document.documentElement.classList.toggle("dark", store.state.dark));
  system.addEventListener("change", () => store.set({ dark: system.matches }));
}

/** @param {HTMLElement} loading */
async function showReport(loading) {
  const store = new Store(
    new Model(await unpack(document.getElementById("data")?.textContent ?? "")),
  );
  followSystemTheme(store);
  const help = helpDialog();
  const top = html("div", { id: "top" }, pageHeader(store, help), toolbarSection(store));
  const lead = html("div", "pair lead", findingsSection(store), splitSection(store));
  const main = pageSections(store, lead);
  document.body.append(top, main, help, tooltip);
  store.state.width = document.body.clientWidth;
  store.start();
  store.around = steadier(top, main, lead);
  addEventListener("resize", () => store.set({ width: document.body.clientWidth }));
  listenForKeys(store, help);
  loading.remove();
}

const loadingNote = /** @type {HTMLElement} */ (document.getElementById("loading"));
showReport(loadingNote).catch((error) => {
  loadingNote.textContent =
    `This report cannot be shown (${error}). The file may be cut short, or the browser older ` +
    "than 2023: write the report again, or open it in a newer one.";
});
