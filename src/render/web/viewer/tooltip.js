/* The one tooltip of the page. Screen readers announce it. */
import { fill, html } from "./dom.js";
import { clamp } from "./numbers.js";

/** @import { Child } from "./dom.js" */

export const tooltip = document.createElement("div");
Object.assign(tooltip, { id: "tooltip", role: "status", hidden: true });

// A finger never leaves, as a pointer does: the next touch or a scroll puts the tooltip away.
let shownAtScrollY = 0;
addEventListener("pointerdown", hideTooltip, { capture: true });
addEventListener("scroll", () => scrollY !== shownAtScrollY && hideTooltip());

/** @param {number} x @param {number} y in the viewport @param {Child[]} lines */
export function showTooltip(x, y, lines) {
  const gap = 14;
  fill(tooltip, ...lines.map((line) => line && html("div", {}, line)));
  tooltip.hidden = false;
  shownAtScrollY = scrollY;
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const top = y + gap + height < clientHeight ? y + gap : Math.max(0, y - gap - height);
  tooltip.style.translate = `${clamp(x + gap, 4, clientWidth - width - 4)}px ${top}px`;
}

/** Gives an element a tooltip for pointer, finger and keyboard alike.
 * @param {HTMLElement | SVGElement} element @param {string[]} lines */
export function explain(element, lines) {
  const below = () => {
    const { left, bottom } = element.getBoundingClientRect();
    showTooltip(left, bottom, lines);
  };
  element.setAttribute("aria-label", lines.join("\n"));
  for (const type of ["mouseenter", "click", "keyup"]) element.addEventListener(type, below);
  element.addEventListener("mouseleave", hideTooltip);
  element.addEventListener("blur", hideTooltip);
}

export function hideTooltip() {
  tooltip.hidden = true;
}
