// Copying a key or an address, the dialog that replaces a key, and asking how a number's setup stands.

import { refreshAll } from "./shell/live.js";

const POLL_MILLISECONDS = 3000;

setInterval(() => !document.hidden && document.querySelector("[data-polls]") && refreshAll(), POLL_MILLISECONDS);

addEventListener("click", async ({ target }) => {
  const { opens, copies, done } = target.dataset;
  if (opens) document.getElementById(opens).showModal();
  if (!copies) return;
  const text = document.getElementById(copies);
  // Over plain HTTP there is no clipboard, so the text is left selected.
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent).then(() => (target.textContent = done), () => {});
});

// On a phone the form is far below the new key.
addEventListener("page:shown", () => document.getElementById("made")?.focus());
