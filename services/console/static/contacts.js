// Editing a contact, a note or a value with no lost update, and the preview and progress of an import.

import { addText } from "./shell/drafts.js";
import { NOTICING_MILLISECONDS } from "./shell/live.js";
import { remembered } from "./shell/memory.js";
import { report } from "./shell/notices.js";
import { isPage, parse, redraw } from "./shell/pages.js";

/** What a control held when its edit began. The page's own `was.NAME` moves on with other people's changes. */
const bases = remembered("bases");
const byId = (id) => document.getElementById(id);
const merges = (form) => form?.matches("[data-merges]");
const keyOf = (form, name) => `${form.getAttribute("action")} ${name}`;
const wasOf = (form) => [...form.querySelectorAll("[name^='was.']")];
const copyOf = (form, forms) => [...forms].find((each) => merges(each) && keyOf(each, "") === keyOf(form, ""));

/** What a control held before someone else's change, and until when that change counts as not seen. */
const replaced = new Map();
const unaware = (key) => (replaced.get(key)?.until > Date.now() ? replaced.get(key) : undefined);

addEventListener("morphing", ({ detail: { fresh } }) => {
  for (const { form: next, name, value } of wasOf(fresh)) {
    const [form, key] = [copyOf(next, document.forms), keyOf(next, name)];
    const was = form?.elements[name];
    // A busy form is drawing its own save.
    if (!was || was.value === value || form.ariaBusy || bases.has(key)) continue;
    const isBegun = form.closest("details[open]") || form.elements[name.slice("was.".length)] === document.activeElement;
    const before = unaware(key) ?? { value: was.value, until: 0 };
    replaced.set(key, { ...before, until: Math.max(before.until, isBegun ? Infinity : Date.now() + NOTICING_MILLISECONDS) });
  }
});

addEventListener("page:leaving", ({ detail: { url } }) => url.pathname === location.pathname || replaced.clear());

function beginEdit(was) {
  const key = keyOf(was.form, was.name);
  if (!bases.has(key)) bases.set(key, (unaware(key) ?? was).value);
  replaced.delete(key);
}

addEventListener("input", ({ target: { form, name } }) => {
  const was = merges(form) && form.elements[`was.${name}`];
  if (was) beginEdit(was);
});

addEventListener("formdata", ({ target: form, formData }) => {
  // A note is deleted with no typing.
  if (form.matches(".notes form")) wasOf(form).forEach(beginEdit);
  for (const { name } of merges(form) ? wasOf(form) : []) {
    if (bases.has(keyOf(form, name))) formData.set(name, bases.get(keyOf(form, name)));
  }
}, { capture: true });

addEventListener("action:answered", ({ target: form, detail: { xhr } }) => {
  if (!merges(form)) return;
  const isConflict = xhr.status === 409 && isPage(xhr);
  const shown = isConflict && copyOf(form, parse(xhr).forms);
  for (const { name } of wasOf(form).filter(({ name }) => bases.has(keyOf(form, name)))) {
    // After a conflict the person sees the other value, so saving again replaces that one, and no later one.
    if (shown) bases.set(keyOf(form, name), shown.elements[name]?.value ?? "");
    else if (xhr.status === 200) bases.delete(keyOf(form, name));
  }
});

/** By its box's id, each edit of a note that is not saved yet. */
const edits = new Map();

addEventListener("input", ({ target }) => target.matches(".notes textarea") && edits.set(target.id, target.value));
addEventListener("page:leaving", ({ detail: { url } }) => url.pathname === location.pathname || edits.clear());

addEventListener("action:answered", ({ target: form, detail: { xhr } }) => {
  if (!form.matches(".notes form") || xhr.status !== 200) return;
  edits.delete(form.elements.text.id);
  form.closest("details").open = false;
});

/** A colleague may delete a note while it is being edited. What was typed then goes to the box for a new one. */
function rescueEdits() {
  const box = document.querySelector("[data-if-deleted]");
  for (const [id, text] of box ? edits : []) {
    if (byId(id)) continue;
    edits.delete(id);
    addText(box, text);
    report(box.dataset.ifDeleted);
  }
}

addEventListener("page:shown", rescueEdits);

addEventListener("regions:shown", () => {
  rescueEdits();
  // Once merged away, the page's regions follow a contact that has no more events.
  const now = byId("identity")?.dataset.now;
  if (now && document.querySelector(`[data-contact]:not([data-contact="${now}"])`)) redraw();
});

addEventListener("page:shown", () => document.querySelector("[aria-invalid]")?.focus());

addEventListener("change", async ({ target }) => {
  if (target.form?.id !== "import") return;
  if (target.files?.length) {
    // A copy, since a browser refuses to send a file again once it has been saved over.
    const [[file], copy] = [target.files, new DataTransfer()];
    copy.items.add(new File([await file.arrayBuffer()], file.name));
    target.files = copy.files;
  }
  if (byId("file").files.length) target.form.requestSubmit(byId("preview"));
});

// Only the browser has the file, so the preview in another language is asked for as the first one was.
addEventListener("action:answered", ({ target, detail }) => {
  if (target.id !== "languages" || detail.xhr.status !== 200 || !byId("file")?.files.length) return;
  detail.drawn = true;
  byId("import").requestSubmit(byId("preview"));
});

addEventListener("action:sent", () => byId("progress")?.removeAttribute("value"));

addEventListener("action:progress", ({ detail: { xhr } }) => {
  const latest = [...xhr.responseText.matchAll(/^<!--progress (\d+) (\d+)-->/gm)].at(-1);
  if (latest) Object.assign(byId("progress") ?? {}, { max: latest[2], value: latest[1] });
});
