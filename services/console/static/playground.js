// Shows a running turn's trail as it happens. The server draws all the rest, so a reload changes nothing.

import "./inbox/files.js";
import { sending } from "./shell/drafts.js";
import { redraw } from "./shell/pages.js";

const RETRY_MILLISECONDS = 2000;
const LONGEST_WAIT_SECONDS = 86_400;

let address, stream, steps, timer, wasDue, carried;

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
  // It stops being due a moment before its reply shows.
  if (wasDue && !(due <= 1) && !address) catchUp(RETRY_MILLISECONDS);
  wasDue = due <= 1;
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

// The switch shows only what the server has taken.
addEventListener("click", (event) => {
  if (event.target.id !== "writes") return;
  event.preventDefault();
  event.target.form.requestSubmit();
});

// What was changed in "Who is writing" goes with a message or a skip, but not again with one that queues behind it.
addEventListener("formdata", ({ target, formData }) => {
  if (!("withContact" in target.dataset)) return;
  const form = document.querySelector(".who form");
  const values = [...new FormData(form)].filter(([name]) => !formData.has(name));
  if (target.ariaBusy && carried?.content === JSON.stringify(values)) return;
  values.forEach(([name, value]) => formData.append(name, value));
  carried = { content: JSON.stringify(values), forget: sending(form) };
});

addEventListener("action:answered", ({ target, detail: { xhr } }) => {
  if ("withContact" in target.dataset && xhr.status >= 200 && xhr.status < 300) carried.forget();
});
