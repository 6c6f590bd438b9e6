// Where the person was on each page, for Back and for reloading: scroll, focus, selection and open <details>.

import { remembered } from "./memory.js";

const MOST_PLACES = 50;
const places = remembered("places", () => savePlace());
let address = location.pathname + location.search;

const allDetails = () => [...document.querySelectorAll("details")];

history.scrollRestoration = "manual";

/** Saves the place under the address of the page on show, which after Back is no longer the browser's. */
export function savePlace() {
  const { id, selectionStart, selectionEnd } = document.activeElement;
  const scrolled = [...document.querySelectorAll("main [id]")].filter((each) => each.scrollTop || each.scrollLeft);
  places.delete(address);
  places.set(address, {
    window: [scrollX, scrollY],
    scrolled: scrolled.map((each) => [each.id, each.scrollLeft, each.scrollTop]),
    open: allDetails().flatMap((each, index) => (each.open ? [each.id || index] : [])),
    focus: [id, selectionStart, selectionEnd],
  });
  if (places.size > MOST_PLACES) places.delete(places.keys().next().value);
}

/** False when the browser only jumped to a part of the page. */
export const hasLeft = () => address !== location.pathname + location.search;

export function arrive() {
  address = location.pathname + location.search;
}

/** Returns whether the page had a place. */
export function restorePlace() {
  const place = places.get(address);
  if (!place) return false;
  allDetails().forEach((each, index) => (each.open = place.open.includes(each.id || index)));
  const [id, start, end] = place.focus;
  const focused = document.getElementById(id);
  focused?.focus({ preventScroll: true });
  if (Number.isInteger(start)) focused?.setSelectionRange(start, end);
  for (const [id, left, top] of place.scrolled) document.getElementById(id)?.scrollTo(left, top);
  scrollTo(...place.window);
  return true;
}
