/* Where the average request's time went, and where the tail's. */
import { html } from "../dom.js";
import { findingCard, lineOf } from "../finding_card.js";
import { counted, formatShare, formatTime, shorten } from "../format.js";
import { splitBar } from "../kinds.js";
import { sum } from "../numbers.js";

/** @import { Cause, Requests, Source } from "../model.js" */
/** @import { Store } from "../store.js" */

const MOST_CAUSES = 6;
/** Parts of a request. */
const TRIFLE = 0.02;
const NOTABLE = 0.1;

/** By a step's type: the words before its resource. @type {Record<string, string>} */
const STEP_LEADS = {
  call: "call to",
  worker: "waiting for",
  parked: "awaiting",
  client: "waiting for",
  transit: "on the way to and from",
  retransmit: "retransmits to",
  unseen: "time that was",
};
/** By a step's type or kind: the words in place of its resource. @type {Record<string, string>} */
const STEP_NAMES = {
  queue: "queued, not yet read",
  event_loop: "behind other requests in the event loop",
  handover: "handed to a worker",
  cpu: "running",
  runqueue: "waiting for a CPU",
};

/** @param {{type: string, kind: string, resource: string, function: string, source?: Source}} step */
export function stepSubject(step) {
  const { type, kind, resource } = step;
  const lead = STEP_LEADS[type];
  const what = lead ? `${lead} ${resource}` : (STEP_NAMES[type] ?? STEP_NAMES[kind] ?? resource);
  const own = kind === "runqueue" ? "" : shorten(step.source?.function ?? step.function, 90);
  const where =
    own &&
    [
      what && `${"request_ns" in step && kind === "cpu" ? "mostly " : ""}in ${own}`,
      lineOf(step) && `(${lineOf(step)})`,
    ]
      .filter(Boolean)
      .join(" ");
  return html(
    "span",
    "subject",
    html("strong", {}, what || own || kind),
    " ",
    html("span", "muted", where),
  );
}

/** @param {Cause[]} causes @param {number} [wholeNs] */
export function causeBar(causes, wholeNs) {
  const parts = causes.map(({ kind, request_ns: ns }) => ({ name: kind, ns }));
  const least = sum(parts.map(({ ns }) => ns)) / 500;
  return splitBar(
    parts.filter(({ ns }) => ns > least),
    wholeNs,
  );
}

/** @param {Cause} cause */
function causeNotes({ request_ns: ns, queued_ns: queued, via, comm, blocker, peer_pid: peer }) {
  const doing = blocker?.idle ? "idle in its transaction after" : "which was in";
  return [
    queued > ns * NOTABLE &&
      `${formatTime(ns - queued)} its own, ${formatTime(queued)} queued behind others.`,
    via.length > 0 && `In ${comm}, by a call to ${via.join(", then ")}.`,
    blocker &&
      `Behind ${blocker.comm} (pid ${blocker.pid}), ${doing}: ${shorten(blocker.label, 200)}`,
    peer !== undefined && `To follow the call into its peer, add pid ${peer} to -p.`,
  ].map((note) => note && html("p", {}, note));
}

/** @param {Cause} cause @param {number} meanNs */
function apartNote({ request_ns: ns, median_each_ns: usual }, meanNs) {
  if (usual === undefined || ns <= usual + meanNs * NOTABLE) return null;
  return html(
    "p",
    "apart",
    `This sets the tail apart: the median has ${usual ? formatTime(usual) : "none"} of it.`,
  );
}

/** @param {Store} store @param {Cause[]} causes @param {number} meanNs */
function causeCards(store, causes, meanNs) {
  const shown = causes.filter(({ request_ns: ns }) => ns >= meanNs * TRIFLE).slice(0, MOST_CAUSES);
  const cards = shown.map((cause, index) => {
    const ns = cause.request_ns;
    const amount = html(
      "span",
      "amount",
      html("strong", {}, formatTime(ns)),
      html("span", "muted share", formatShare(ns, meanNs)),
    );
    const apart = apartNote(cause, meanNs);
    const card = findingCard(store, cause, {
      rank: index + 1,
      amount,
      subject: stepSubject(cause),
      notes: [apart, ...causeNotes(cause)],
    });
    card.open = cause.median_each_ns === undefined ? !index : Boolean(apart);
    return card;
  });
  const rest = causes.filter((cause) => !shown.includes(cause));
  const restNs = sum(rest.map(({ request_ns: ns }) => ns));
  return [
    causeBar(causes),
    ...cards,
    restNs > 0 &&
      html("p", "caption", `And ${formatTime(restNs)} in ${counted(rest.length, "lesser cause")}.`),
  ];
}

/** @param {Store} store @param {Requests} requests */
export function averageCauses(store, { mean_ns: mean, queued_ns: queued, causes }) {
  const unread = queued > mean * TRIFLE ? `, ${formatTime(queued)} of it before it is read` : "";
  const title = html("h3", {}, `An average request takes ${formatTime(mean)}${unread}`);
  return html("div", "causes average", title, ...causeCards(store, causes, mean));
}

/** @param {Store} store @param {Requests} requests */
export function tailCauses(store, { tail, median }) {
  if (!tail.count || !median.count) return null;
  const [slow, usual] = [tail, median].map(({ ns, count }) => ns / count);
  const title = html(
    "h3",
    {},
    `The tail (p99 and above) takes ${formatTime(slow)}, and the median ${formatTime(usual)}`,
  );
  const alike = !tail.findings.some((cause) => apartNote(cause, slow));
  return html(
    "div",
    "causes slow",
    title,
    ...causeCards(store, tail.findings, slow),
    alike && html("p", "caption", "No one cause sets the tail apart."),
  );
}
