// What a form says that its presser saw. A change that was drawn a moment before the press has not been seen yet.

import { NOTICING_MILLISECONDS } from "../shell/live.js";

const SAME_PLACE_PIXELS = 16;
/** Each state that has been on show, and since when. Oldest first. */
let states = [];

const onShow = () => document.getElementById("state")?.dataset.seen;

/** The person asked for this page, so they are looking at it. */
const start = () => (states = [{ seen: onShow(), since: -Infinity }]);

function note() {
  if (onShow() !== states.at(-1).seen) states.push({ seen: onShow(), since: Date.now() });
}

addEventListener("formdata", ({ target, formData }) => {
  // Marking as read is no press.
  if (!formData.has("seen") || target.id === "read") return;
  states = states.slice(states.findLastIndex(({ since }) => since <= Date.now() - NOTICING_MILLISECONDS));
  formData.set("seen", states[0].seen);
}, { capture: true });

let lastPress = { time: -Infinity };

// A phone does not count a slow double tap as one, and by its second half another button may have taken the place.
addEventListener("click", (event) => {
  if (!event.detail || !event.target.closest("#state .actions button")) return;
  const press = { time: Date.now(), id: event.target.id, x: event.clientX, y: event.clientY };
  const isSamePlace = Math.hypot(press.x - lastPress.x, press.y - lastPress.y) < SAME_PLACE_PIXELS;
  if (isSamePlace && press.id !== lastPress.id && press.time - lastPress.time < NOTICING_MILLISECONDS) event.preventDefault();
  else lastPress = press;
}, { capture: true });

addEventListener("page:shown", start);
addEventListener("regions:shown", note);
start();
