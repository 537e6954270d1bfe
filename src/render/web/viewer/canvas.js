/* What the painted pictures share. */
import { colourName } from "./kinds.js";

/** Sizes the canvas for the screen's density, and clears it.
 * @param {HTMLCanvasElement} canvas @param {number} height */
export function beginPainting(canvas, height) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return { pen, width };
}

/** A colour of the current theme. @param {string} name */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** For each kind, its colour and one for text on that. @param {string[]} kinds */
export function kindColours(kinds) {
  return kinds.map(colourName).map((name) => ({
    fill: themeColour(name),
    ink: themeColour(`${name}-ink`) || themeColour("dark-ink"),
  }));
}

/** @param {HTMLElement} element @param {MouseEvent} event */
export function pointerAt(element, event) {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}
