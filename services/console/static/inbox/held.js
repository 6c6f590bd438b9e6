// A held reply can go while it is being edited. What was typed then moves to the reply box.

import { addText } from "../shell/drafts.js";
import { report } from "../shell/notices.js";

/** The edit that is not sent yet. */
let edit = null;

function rescue() {
  const box = document.getElementById("text");
  if (!edit || edit.isSent || document.getElementById(edit.id) || box?.form.id !== edit.reply) return;
  addText(box, edit.text);
  report(edit.ifGone);
  box.focus();
  edit = null;
}

addEventListener("input", ({ target: { id, form, value } }) => {
  if (id === "draft") edit = { id: form.id, ifGone: form.dataset.ifGone, text: value, reply: document.getElementById("text").form.id };
});

addEventListener("action:sent", ({ target: form }) => {
  if (!edit || form.id !== edit.id) return;
  edit.isSent = true;
  // By then it may have left the page, and its events reach no window.
  form.addEventListener("action:answered", ({ detail: { xhr } }) => {
    edit = xhr.status === 200 ? null : { ...edit, isSent: false };
    setTimeout(rescue);
  }, { once: true });
});

// Another conversation's page keeps the edit as it keeps any unsent text.
addEventListener("page:leaving", ({ detail: { url } }) => url.pathname === location.pathname || edit?.isSent || (edit = null));
addEventListener("page:shown", rescue);
addEventListener("regions:shown", rescue);
