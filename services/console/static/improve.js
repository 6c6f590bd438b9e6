// Editing a document with no lost update, and carrying a replay on from one answer to the next.

import { remembered } from "./shell/memory.js";
import { isPage, morph, parse } from "./shell/pages.js";

const byId = (id) => document.getElementById(id);

/** By form, the hash of the text that an edit began from. Unsent text outlasts a reload, and the page's hash does not. */
const hashes = remembered("document hashes");

function keepHash() {
  const form = document.querySelector("[data-document]");
  if (!form) return;
  const { text, seen } = form.elements;
  if (text.value === text.defaultValue && !byId("conflict")) hashes.delete(form.id);
  else if (!hashes.has(form.id)) hashes.set(form.id, seen.value);
}

addEventListener("input", keepHash);
addEventListener("page:shown", () => (keepHash(), byId("conflict")?.focus()));
keepHash();

addEventListener("formdata", ({ target: form, formData }) => {
  if (hashes.has(form.id)) formData.set("seen", hashes.get(form.id));
}, { capture: true });

addEventListener("action:answered", ({ target: form, detail: { xhr } }) => xhr.status === 200 && hashes.delete(form.id));

/** The replay's post that is on its way, if its answer belongs on the page on show. */
let post = null;

addEventListener("action:sent", ({ target: form }) => {
  if (form.id !== "run") return;
  post = {};
  form.classList.add("running");
});

// The estimate on show is for the number that was there.
addEventListener("input", ({ target }) => {
  if (target.id === "last") byId("start")?.toggleAttribute("disabled", target.value !== target.defaultValue);
});

addEventListener("page:leaving", () => (post = null));

addEventListener("click", ({ target }) => {
  if (target.id === "stop" && post) post.stopped = target.disabled = true;
});

addEventListener("action:answered", ({ target: form, detail }) => {
  if (form.id !== "run") return;
  const isAnswer = detail.xhr.status === 200 && isPage(detail.xhr);
  detail.drawn = isAnswer;
  if (isAnswer && post) addResults(form, parse(detail.xhr));
  const goesOn = isAnswer && post && !post.stopped && "goesOn" in form.dataset;
  form.classList.toggle("running", Boolean(goesOn));
  byId("stop")?.removeAttribute("disabled");
  // The form takes no submission until this one has ended.
  if (goesOn) setTimeout(() => post && form.requestSubmit());
});

addEventListener("changes", ({ detail: changes }) => {
  const erased = changes.filter(({ type }) => type === "contact.erased").map(({ contact }) => contact);
  document.querySelectorAll("[data-of]").forEach((result) => erased.includes(result.dataset.of) && result.remove());
});

function addResults(form, fresh) {
  for (const group of document.querySelectorAll(".outcome")) {
    group.append(...fresh.getElementById(group.id).querySelectorAll("article"));
    group.querySelector(".pill").textContent = group.querySelectorAll("article").length;
  }
  morph(form, fresh.getElementById("run"));
}
