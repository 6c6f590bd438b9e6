// Shows a running turn's trail as it happens. The server draws all the rest, so a reload changes nothing.

import "./inbox/files.js";
import { redraw } from "./shell/pages.js";

const RETRY_MILLISECONDS = 2000;
const LONGEST_WAIT_SECONDS = 86_400;

let address, stream, steps, timer;

const running = () => document.getElementById("running");

function follow() {
  stream?.close();
  [address, steps] = [running()?.dataset.steps, []];
  if (!address) return;
  stream = new EventSource(address);
  stream.onmessage = ({ data }) => {
    steps.push(JSON.parse(data));
    // The server's templates escaped it.
    running()?.insertAdjacentHTML("beforeend", steps.at(-1));
  };
  stream.addEventListener("done", () => catchUp(0));
  stream.onerror = () => catchUp(RETRY_MILLISECONDS);
}

/** Draws the page again after a while, and goes on trying until one is shown. */
function catchUp(milliseconds) {
  stream?.close();
  address = null;
  clearTimeout(timer);
  timer = setTimeout(() => (catchUp(RETRY_MILLISECONDS * 5), redraw()), milliseconds);
}

function settle() {
  clearTimeout(timer);
  if (address && running()?.dataset.steps === address) running().innerHTML = steps.join("");
  else follow();
  // A follow-up also falls due as real time passes.
  const due = Number(document.getElementById("clock")?.dataset.dueSeconds);
  if (due < LONGEST_WAIT_SECONDS) catchUp(Math.max(due * 1000, RETRY_MILLISECONDS));
}

settle();

addEventListener("page:shown", () => {
  settle();
  const spoken = document.getElementById("spoken");
  if (spoken) spoken.textContent = document.querySelector("#messages ol > li:last-child")?.innerText ?? "";
});

// Both panes are reversed, so 0 is their end.
addEventListener("action:sent", () => document.querySelectorAll("#messages, #turns").forEach((pane) => (pane.scrollTop = 0)));

addEventListener("change", ({ target }) => target.form?.id === "choice" && target.form.requestSubmit());
