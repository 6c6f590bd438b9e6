// What was typed and not yet sent. It belongs to a form's id (or else its action) and a control's name.

import { remembered } from "./memory.js";

const lasting = remembered("drafts");
// Passwords, searches and forms with autocomplete="off" outlast updates, but are dropped on leaving the page.
const fleeting = new Map();
const CONTROLS = "textarea, select, input:not([type=hidden], [type=file])";

// A control named `id` or `action` would hide the form's property of that name.
export const nameOf = (form) => form.getAttribute("id") || form.getAttribute("action").split("?")[0];

const isTicked = (control) => control.type === "checkbox" || control.type === "radio";

function keyOf(control) {
  const same = [...control.form.elements].filter((other) => other.name === control.name);
  return JSON.stringify([nameOf(control.form), control.name, isTicked(control) ? control.value : same.indexOf(control)]);
}

function storeOf({ type, form }) {
  return type === "password" || form.getAttribute("method") !== "post" || form.autocomplete === "off" ? fleeting : lasting;
}

const valueOf = (control) => (isTicked(control) ? control.checked : control.value);

function defaultOf(control) {
  if (isTicked(control)) return control.defaultChecked;
  if (!control.options) return control.defaultValue;
  return (control.querySelector("[selected]") ?? control.options[0])?.value;
}

const isKept = (control) => control.matches(CONTROLS) && control.name && control.form && !control.closest("[data-whole]");

const controlsIn = (root) => [...(root.elements ?? root.querySelectorAll(CONTROLS))].filter(isKept);

function keep(control) {
  // Updates overwrite the default of a select or a tick with its draft, so only a text can be seen to be back at it.
  const untouched = !isTicked(control) && !control.options && control.value === defaultOf(control);
  if (untouched) storeOf(control).delete(keyOf(control));
  else storeOf(control).set(keyOf(control), valueOf(control));
}

addEventListener("input", ({ target }) => {
  if (!isKept(target)) return;
  // Choosing one radio button changes the others, with no event.
  for (const control of controlsIn(target.form)) {
    if (control === target || (target.type === "radio" && control.name === target.name)) keep(control);
  }
});

/** Puts the drafts in the page, or in a page from the server, so that morphing finds nothing to change in them. */
export function restoreDrafts(root) {
  for (const control of controlsIn(root)) {
    const draft = storeOf(control).get(keyOf(control));
    // Idiomorph empties an input that has no such attribute.
    if (control.localName === "input" && !isTicked(control)) control.defaultValue += "";
    if (draft !== undefined && draft !== valueOf(control)) control[isTicked(control) ? "checked" : "value"] = draft;
  }
}

export const forgetFleetingDrafts = () => fleeting.clear();

/** Call it as a form is sent. The result forgets what was sent, and keeps what has been typed since. */
export function sending(form) {
  const sent = controlsIn(form).map((control) => [storeOf(control), keyOf(control), valueOf(control)]);
  return () => sent.forEach(([store, key, value]) => store.get(key) === value && store.delete(key));
}

/** Adds a text to a box, as if it had been typed there. */
export function addText(box, text) {
  box.value = [box.value, text].filter(Boolean).join("\n");
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

/** Empties a message's box for the next one. The result puts the text back, before anything typed since. */
export function takeText(box) {
  const [store, key, text] = [storeOf(box), keyOf(box), box.value];
  box.value = "";
  store.delete(key);
  return () => {
    store.set(key, [text, store.get(key)].filter(Boolean).join("\n"));
    restoreDrafts(document);
  };
}
