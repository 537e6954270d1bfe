/* The ranked findings. The ranking is the whole report's; their times follow the filters. */
import { button, fill, html, panel, reveal } from "./dom.js";
import { findingCard } from "./finding_card.js";
import { counted, formatTime } from "./format.js";
import { splitBar } from "./kinds.js";
import { GROUP } from "./model.js";

/** @import { GraphKind } from "./flame/tree.js" */
/** @import { Finding, Model } from "./model.js" */
/** @import { Store } from "./store.js" */

const FINDINGS_AT_FIRST = 5;

/** @param {Model} model */
function taskFindings({ groups, hasTasks }) {
  return new Set(
    hasTasks ? groups.finding.filter((_, group) => groups.flags[group] & GROUP.task) : [],
  );
}

/** @param {Store} store @param {Finding} finding @param {number} rank @param {GraphKind} graph */
function rankedFinding(store, finding, rank, graph) {
  const show = () => {
    const idle = store.state.idle || finding.idle;
    store.set({ finding: rank, search: "", idle });
    store.graphs.get(graph)?.showAll();
    reveal(graph);
  };
  const amount = html("span", "amount");
  /** Most cards are never listed, so this holds the place of one until it is. */
  const standIn = html("div", { hidden: "" });
  const entry = { finding, rank, amount, card: /** @type {HTMLElement} */ (standIn), list };
  function list() {
    if (entry.card !== standIn) return;
    const action = button("link show", show, "Show its frames");
    const card = findingCard(store, finding, { rank, amount, action });
    card.open = rank === 1;
    standIn.replaceWith((entry.card = card));
  }
  return entry;
}

/** @param {Store} store */
export function findingsSection(store) {
  const { model, state } = store;
  const ofTasks = taskFindings(model);
  const entries = model.report.findings.map((finding, index) =>
    rankedFinding(store, finding, index + 1, ofTasks.has(index + 1) ? "task" : "wall"),
  );
  const unlisted = model.findingCount - entries.length;
  const omitted = html("p", "caption", `${counted(unlisted, "more finding")}: report with --top.`);
  const empty = html("p", "empty", "No findings in this selection.");
  const byRequest = entries.some(({ finding }) => finding.request_ns);
  const order = byRequest ? "By what each adds to a request." : "Most important first.";
  const caption = model.report.healthy
    ? "This looks healthy: no work is seen to lose much time behind a wait."
    : `${order} Times are summed over threads.`;
  const scope = html(
    "p",
    "caption",
    "Totals follow the filters. Ranks, chains and percentiles do not.",
  );
  const more = button("link more", () => {
    draw((limit = Infinity));
    const listed = entries.filter(({ card }) => !card.hidden);
    listed[FINDINGS_AT_FIRST].card.querySelector("summary")?.focus({ preventScroll: true });
  });
  let limit = FINDINGS_AT_FIRST;

  /** @param {number} most */
  function draw(most) {
    const narrowed = state.range || store.selection.hiders.some(([key]) => key !== "finding");
    const times = entries.map(({ finding, rank }) =>
      narrowed ? store.selection.byFinding[rank] : finding.ns,
    );
    const longest = Math.max(1, ...times);
    let listed = 0;
    entries.forEach((entry, index) => {
      const ns = times[index];
      const shown = (!narrowed || ns > 0) && ++listed <= most;
      if (shown) entry.list();
      const { finding, rank, card, amount } = entry;
      card.hidden = !shown;
      if (!shown) return;
      card.classList.toggle("chosen", state.finding === rank);
      const bar = splitBar([{ name: finding.kind, ns }], longest);
      const each =
        finding.request_ns && html("span", "each", `${formatTime(finding.request_ns)} a request`);
      fill(amount, each || null, bar, html("strong", {}, formatTime(ns)));
    });
    scope.hidden = !narrowed || !listed;
    empty.hidden = listed > 0;
    more.hidden = listed <= most;
    more.textContent = `Show ${listed - most} more`;
    omitted.hidden = !unlisted || listed > most;
  }

  store.watch(["selection"], () => draw(limit));
  return panel(
    "findings",
    "Findings",
    caption,
    ...entries.map(({ card }) => card),
    scope,
    empty,
    more,
    omitted,
  );
}
