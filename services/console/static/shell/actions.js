// Sending forms in place: once each, in order, and with what was typed kept until the server has taken it.

import { nameOf, sending, takeText } from "./drafts.js";
import { refreshAll } from "./live.js";
import { remembered } from "./memory.js";
import { report, reportFailure, showToast, toastNext } from "./notices.js";
import { departureCount, isPage, parse, redraw, request, show, visit } from "./pages.js";

/** By form, the actions that have no answer yet. The first is on its way. */
const queues = new Map();
/** By form, the action whose answer was lost. Sent again, it has the same request id, and so is done only once. */
const unconfirmed = remembered("unconfirmed");

const newId = () => `req_${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

function contentOf(address, values) {
  const own = [...values].filter(([name]) => !["csrf", "request_id", "next", "seen"].includes(name));
  return JSON.stringify([address, own.map(([name, value]) => [name, value.name ?? value, value.size])]);
}

function enqueue(form, submitter) {
  const [name, values] = [nameOf(form), new FormData(form, submitter)];
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const content = contentOf(address, values);
  values.set("request_id", unconfirmed.get(name)?.content === content ? unconfirmed.get(name).id : newId());
  const box = form.querySelector("[data-message]");
  const action = { form, name, address, values, content, departures: departureCount(), focused: document.activeElement };
  Object.assign(action, { giveBack: box && takeMessage(box), forget: sending(form) });
  if (queues.has(name)) queues.get(name).push(action);
  else drain(name, [action]);
}

export function chooseFiles(input, files) {
  const chosen = new DataTransfer();
  files.forEach((file) => chosen.items.add(file));
  input.files = chosen.files;
  input.dispatchEvent(new CustomEvent("files:chosen", { bubbles: true }));
}

/** A message's files leave with its text, or the next message would carry them too. The result puts both back. */
function takeMessage(box) {
  const [giveText, input] = [takeText(box), box.form.querySelector("[type=file]")];
  if (!input) return giveText;
  const files = [...input.files];
  chooseFiles(input, []);
  return () => (giveText(), chooseFiles(input, [...files, ...input.files]));
}

async function drain(name, queue) {
  const { form } = queue[0];
  queues.set(name, queue);
  form.ariaBusy = "true";
  while (queue.length) {
    const done = await perform(queue[0]);
    // Later messages would arrive without the one that failed, so they all go back to the box.
    if (!done && queue[0].giveBack) queue.splice(0).reverse().forEach((action) => action.giveBack());
    queue.shift();
  }
  queues.delete(name);
  form.ariaBusy = null;
}

/** Resolves to whether it was done. A listener to `action:answered` that draws what comes next sets `drawn`. */
async function perform(action) {
  const { form, name, address, values, content } = action;
  const tell = (type, detail) => (form.dispatchEvent(new CustomEvent(type, { detail, bubbles: true })), detail);
  const askedAt = performance.now();
  report();
  tell("action:sent", { values });
  const multipart = form.enctype === "multipart/form-data";
  const xhr = await request("POST", address, { values, multipart, onProgress: (xhr) => tell("action:progress", { xhr }) });
  action.answered = true;
  const { drawn } = tell("action:answered", { xhr });
  const done = xhr.status >= 200 && xhr.status < 300;
  if (!xhr.status || xhr.status >= 500) unconfirmed.set(name, { content, id: values.get("request_id") });
  else unconfirmed.delete(name);
  if (done) forget(action);
  const [next, stayed] = [xhr.getResponseHeader("location"), action.departures === departureCount()];
  if (next && xhr.responseText) toastNext(xhr.responseText);
  if (drawn) return done;

  // A refusal may come as a page, whose reason stands outside the part that is morphed.
  const reason = isPage(xhr) && parse(xhr).getElementById("problem").textContent;
  if (isPage(xhr) && stayed) show(xhr, location, { history: "replace", askedAt, focus: false });
  else if (next && stayed) await follow(next, action);
  else if (xhr.status === 200) showToast(), await redraw();
  else if (!reason) reportFailure(xhr, { action: true });
  if (reason) report(reason);
  // The refusal may come of a change that the page has not shown yet.
  if (xhr.status === 409) refreshAll();
  return done;
}

function forget({ form, forget, giveBack }) {
  forget();
  if (!giveBack) form.querySelectorAll("[type=file]").forEach((input) => (input.value = ""));
  form.closest("dialog")?.close();
  form.closest(".toast")?.remove();
}

function follow(next, { focused }) {
  const history = new URL(next, location).pathname === location.pathname ? "replace" : "push";
  // Someone who has gone on to another control keeps it.
  const focus = [focused, document.body].includes(document.activeElement) || !focused.checkVisibility();
  return visit(next, { history, focus });
}

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm;
  const box = form.querySelector("[data-message]");
  const blank = box && !box.value.trim() && ![...form.querySelectorAll("[type=file]")].some(({ value }) => value);
  const busy = form.ariaBusy && !box && !("queues" in form.dataset);
  if (busy || blank || submitter?.ariaDisabled || (question && !confirm(question))) event.preventDefault();
  else if (form.closest("[data-whole]") && methodOf(event) === "post") form.ariaBusy = "true";
}, { capture: true });

const methodOf = ({ target, submitter }) => submitter?.getAttribute("formmethod") ?? target.getAttribute("method") ?? "get";

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || methodOf(event) === "dialog" || form.closest("[data-whole]")) return;
  event.preventDefault();
  if (methodOf(event) === "post") return enqueue(form, submitter);
  const url = new URL(form.getAttribute("action"), location);
  url.search = new URLSearchParams(new FormData(form, submitter));
  visit(url);
});

// The answer to a double click's first half can turn the button into its opposite before the second lands.
addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail > 1 && button?.form && button.type === "submit" && !("repeats" in button.dataset)) event.preventDefault();
}, { capture: true });

addEventListener("keydown", (event) => {
  const button = document.getElementById(event.target.dataset.enter);
  if (button && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    button.click();
  }
});

// Leaving cuts an action short, and nobody could tell whether it was done.
addEventListener("beforeunload", (event) => {
  if ([...queues.values()].some((queue) => queue.some((action) => !action.answered))) event.preventDefault();
});

// The back button brings a page back as it was left.
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((form) => (form.ariaBusy = null)));
