/* Form controls that are each bound to one member of the state. */
import { button, html } from "./dom.js";
import { compilePattern } from "./matching.js";

/** @import { Attributes } from "./dom.js" */
/** @import { Store } from "./store.js" */

const TYPING_PAUSE_MS = 120;
const PATTERN_HELP = 'Part of a name, "a whole name" or a /regular expression/';

/** @typedef {"idle" | "invert" | "presets" | "byThread" | "kernelFrames" | "dark"} Switch */

/** @param {Store} store @param {Switch} key @param {string} label @param {string} title */
export function switchControl(store, key, label, title) {
  const flip = () => store.set({ [key]: !store.state[key] });
  const control = button({ id: `switch-${key}`, class: "switch", title }, flip, label);
  store.watch([key], () => control.setAttribute("aria-pressed", `${store.state[key]}`));
  return control;
}

/** @param {Store} store @param {"search" | "thread" | "include" | "exclude"} key
 * @param {Attributes} attributes */
export function textControl(store, key, attributes) {
  const plain = { type: "search", spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  const input = html("input", { id: key, title: PATTERN_HELP, ...plain, ...attributes });
  let timer = 0;
  const apply = () => store.set({ [key]: input.value });
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MS);
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && input.value) {
      event.preventDefault();
      input.value = "";
    }
    if (event.key === "Escape" || event.key === "Enter") apply();
  });
  store.watch([key], () => {
    if (input.value !== store.state[key]) input.value = store.state[key];
    input.setAttribute("aria-invalid", `${!compilePattern(input.value)}`);
  });
  return input;
}

/** The values of State.minDigits. @type {Map<number, string>} */
export const MIN_WAITS = new Map([
  [0, "any"],
  [7, "1 ms"],
  [8, "10 ms"],
  [9, "100 ms"],
  [10, "1 s"],
]);

/** @param {Store} store */
export function minWaitControl(store) {
  const options = [...MIN_WAITS].map(([value, label]) => html("option", { value }, label));
  const select = html("select", { id: "min-wait" }, ...options);
  select.addEventListener("change", () => store.set({ minDigits: Number(select.value) }));
  store.watch(["minDigits"], () => (select.value = `${store.state.minDigits}`));
  return select;
}
