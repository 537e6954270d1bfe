/* Keeps the section that the reader is using in its place, while those around it change size. */

/** @param {HTMLElement} top the bar that stays in view @param {HTMLElement} main
 * @param {HTMLElement} filler the part of `main` that grows where scrolling cannot make up
 * @returns {(redraw: () => void) => void} */
export function steadier(top, main, filler) {
  const sections = [...main.querySelectorAll("section")];
  /** @type {HTMLElement | undefined} */
  let used;
  /** @param {Event} event */
  const remember = (event) => {
    used = sections.find((section) => event.composedPath().includes(section)) ?? used;
  };
  main.addEventListener("pointerdown", remember);
  main.addEventListener("focusin", remember);
  new ResizeObserver(() => main.style.setProperty("--top", `${top.offsetHeight}px`)).observe(top);

  /** @param {HTMLElement} section */
  const inSight = (section) => {
    const bounds = section.getBoundingClientRect();
    return bounds.bottom > top.offsetHeight && bounds.top < innerHeight;
  };
  return (redraw) => {
    const anchor = used && inSight(used) ? used : scrollY > 0 && sections.find(inSight);
    const before = anchor ? anchor.getBoundingClientRect().top : 0;
    filler.style.minHeight = "";
    redraw();
    if (!anchor) return;
    const wanted = scrollY + anchor.getBoundingClientRect().top - before;
    if (wanted < 0 && !filler.contains(anchor)) {
      filler.style.minHeight = `${filler.getBoundingClientRect().height - wanted}px`;
    }
    document.body.style.minHeight = `${Math.max(wanted, 0) + innerHeight}px`;
    scrollTo(scrollX, wanted);
  };
}
