// Editing a contact with no lost update, and the preview and progress of an import.

import { remembered } from "./shell/memory.js";

/** What a control held when its edit began. The page's own `was.NAME` moves on with other people's changes. */
const bases = remembered("bases");
const byId = (id) => document.getElementById(id);
const merges = (form) => form?.matches("[data-merges]");
const keyOf = (form, name) => `${form.getAttribute("action")} ${name}`;
const wasOf = (form) => [...form.querySelectorAll("[name^='was.']")];

addEventListener("input", ({ target: { form, name } }) => {
  const was = merges(form) && form.elements[`was.${name}`];
  if (was && !bases.has(keyOf(form, was.name))) bases.set(keyOf(form, was.name), was.value);
});

addEventListener("formdata", ({ target: form, formData }) => {
  for (const { name } of merges(form) ? wasOf(form) : []) {
    if (bases.has(keyOf(form, name))) formData.set(name, bases.get(keyOf(form, name)));
  }
}, { capture: true });

addEventListener("action:answered", ({ target: form, detail: { xhr } }) => {
  // After a conflict the person sees the other value, so saving again replaces it.
  const isSettled = xhr.status === 200 || (xhr.status === 409 && !xhr.getResponseHeader("x-problem"));
  if (merges(form) && isSettled) wasOf(form).forEach(({ name }) => bases.delete(keyOf(form, name)));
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
