// Telling the person: a banner for what is lost, a line for what failed, and toasts for what was done.

import { remembered } from "./memory.js";

const TOAST_MILLISECONDS = 8000;
const LEAVING_MILLISECONDS = 5000;
const [banner, problem, toasts] = ["banner", "problem", "toasts"].map((id) => document.getElementById(id));
const waiting = remembered("toasts");
let lost = null;
let leftAt = -Infinity;

// Leaving a page cuts its connections, which is no loss.
addEventListener("beforeunload", () => (leftAt = performance.now()));

const words = (id) => document.getElementById(id).content.cloneNode(true);

/** `what` is "network", "services" or "sign-in". Null takes the banner away. */
export function lose(what) {
  if (what) dispatchEvent(new CustomEvent("connection:lost"));
  if (what === lost || (what === "network" && performance.now() < leftAt + LEAVING_MILLISECONDS)) return;
  lost = what;
  drawBanner();
}

export function drawBanner() {
  banner.replaceChildren(lost ? words(`lost-${lost}`) : "");
  banner.hidden = !lost;
}

/** Shows why something was not done. With no text, hides it. */
export function report(text = "") {
  problem.textContent = text;
  problem.hidden = !text;
}

problem.addEventListener("click", () => getSelection().isCollapsed && report());

/** Shows a refusal, or else what was lost, in which case an action also says that it was not confirmed. */
export function reportFailure(xhr, { action = false } = {}) {
  const refused = xhr.getResponseHeader("x-problem") && xhr.status !== 503;
  if (refused) return report(xhr.responseText);
  lose(xhr.status === 401 ? "sign-in" : xhr.status ? "services" : "network");
  if (action) report(words("unconfirmed").textContent);
}

/** `html` is the server's toast.html. It waits for the next page, which may be loaded whole. */
export const toastNext = (html) => waiting.set("html", html);

export function showToast() {
  if (!waiting.has("html")) return;
  toasts.innerHTML = waiting.get("html");
  waiting.clear();
  fade(toasts.firstElementChild);
}

/** A toast of the script's own. */
export function toast(text) {
  toasts.replaceChildren(Object.assign(document.createElement("div"), { className: "toast", textContent: text }));
  fade(toasts.firstElementChild);
}

function fade(shown) {
  setTimeout(() => (shown.matches(":hover, :focus-within") ? fade(shown) : shown.remove()), TOAST_MILLISECONDS);
}
