// Nothing typed in the editor is lost: going anywhere in the console saves first, and leaving it asks.

import { isPage, morph } from "./shell/pages.js";

const editor = () => document.querySelector("form.editor");
/** The id of the form that has unsaved edits, which a redrawn page does not know of. */
let edited = null;
/** What the last save sent, until its page is shown, and the names of the controls that were edited meanwhile. */
let sent = null;
const editedSinceSent = new Set();
/** Whether the page on its way is of a newer draft than the form's. */
let isSaved = false;
/** Whether the action on its way changes the page, so that a key pressed now would have no field to stay in. */
let leaving = false;
/** The form as it was last drawn. */
let drawn = editor()?.cloneNode(true);
/** What waits for the edits to be saved. */
let afterSaving = null;

const isEdited = () => editor()?.matches("[data-edited]");

/** Saves, and goes to `next` if that works. */
function save(next = "") {
  const form = editor();
  form.elements.next.value = next;
  form.requestSubmit();
  form.elements.next.value = "";
}

addEventListener("input", ({ target }) => {
  if (!editor() || target.form !== editor() || target.name === "guidance") return;
  edited = editor().id;
  if (sent) editedSinceSent.add(target.name);
  editor().dataset.edited = "";
  if (target.files) refuseIfTooLarge(target);
  if (target.name === "field.mode") keepModeWhole(target);
});

// The server would refuse the whole form unread.
function refuseIfTooLarge(input) {
  const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
  input.setCustomValidity(bytes > input.dataset.mostBytes ? input.dataset.tooLarge : "");
  input.reportValidity();
}

// An agent that may call on others may also hand back.
function keepModeWhole(changed) {
  const [returns, handsOn] = editor().elements["field.mode"];
  if (handsOn.checked && !returns.checked) (changed === handsOn ? returns : handsOn).click();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download], [target])");
  if (!link || !isEdited() || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if ("discard" in link.dataset) return discard();
  event.preventDefault();
  if (event.detail > 1) return;
  if (editor().ariaBusy) afterSaving = () => link.click();
  else save(link.getAttribute("href"));
}, { capture: true });

function discard() {
  edited = null;
  delete editor().dataset.edited;
  editor().querySelectorAll("[type=file]").forEach((input) => ((input.value = ""), input.setCustomValidity("")));
}

// Another form, such as the language's, would draw the page again from a newer draft.
addEventListener("submit", (event) => {
  if (!isEdited() || event.target === editor() || !event.target.closest("#page")) return;
  event.preventDefault();
  afterSaving = () => event.target.requestSubmit(event.submitter);
  save();
}, { capture: true });

addEventListener("popstate", () => isEdited() && save(location.pathname + location.search));

addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());

addEventListener("action:sent", ({ target, detail: { values } }) => {
  if (target !== editor()) return;
  [sent, isSaved] = [values, false];
  editedSinceSent.clear();
  leaving = Boolean(values.get("next")) || ![null, "write"].includes(values.get("action"));
});

addEventListener("action:answered", ({ target, detail: { xhr } }) => {
  if (!target.matches(".editor")) return;
  isSaved = xhr.status === 200;
  if (!isSaved && isPage(xhr)) drawn = null;
  if (!isSaved) afterSaving = null;
  else if (!editedSinceSent.size) discard();
});

for (const type of ["beforeinput", "click"]) {
  addEventListener(type, (event) => {
    if (leaving && event.target.form?.matches(".editor[aria-busy]")) event.preventDefault();
  });
}

addEventListener("page:shown", () => {
  if (editor()?.id === edited) keepEditing();
  else edited = null;
  [drawn, sent, isSaved] = [editor()?.cloneNode(true), null, false];
  editedSinceSent.clear();
  document.querySelector(".questions:not(:has(:checked))")?.focus();
  showPlace();
  // By then the form is no longer busy.
  if (afterSaving) setTimeout(afterSaving);
  afterSaving = null;
});

// Edits belong to the draft that they were typed over. Over a newer one, as after signing in again, they would meet
// no conflict.
function keepEditing() {
  const names = isSaved ? [...editedSinceSent].filter((name) => name.startsWith("field.")) : [];
  // After a save the newer draft stays, unless it lacks a row that is being typed in.
  if (drawn && !(isSaved && names.every((name) => editor().elements[name]))) {
    drawn.elements.csrf.value = editor().elements.csrf.value;
    morph(editor(), drawn);
  }
  names.forEach(noteTypedOver);
  editor().dataset.edited = "";
}

/** Tells the next save what a control held when it was typed in, which the newer draft may not. */
function noteTypedOver(control) {
  const name = `over.${control}`;
  [...document.getElementsByName(name)].forEach((earlier) => earlier.remove());
  for (const value of ["", ...sent.getAll(control)]) {
    editor().append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
}

// On a phone, the tree scrolls.
function showPlace() {
  const [tree, current] = [".tree", ".tree [aria-current]"].map((selector) => document.querySelector(selector));
  if (current) tree.scrollTo(current.offsetLeft - tree.clientWidth / 2, current.offsetTop - tree.clientHeight / 2);
}

showPlace();
