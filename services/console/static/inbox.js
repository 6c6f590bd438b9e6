// Keeps the inbox up to date while it is in sight, and a half-written reply until it has been sent.

import { refresh } from "./console.js";

const PAUSE_MILLISECONDS = 3000;

async function poll() {
  // A failed poll leaves the page as it is, and the next one tries again.
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(poll, PAUSE_MILLISECONDS);
}

setTimeout(poll, PAUSE_MILLISECONDS);

const box = document.getElementById("text");
if (box) {
  if ("sent" in box.form.dataset) sessionStorage.removeItem(location.pathname);
  box.value ||= sessionStorage.getItem(location.pathname) ?? "";
  box.addEventListener("input", () => sessionStorage.setItem(location.pathname, box.value));
}
