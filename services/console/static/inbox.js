// Keeps the inbox up to date while it is in sight.

import { refresh } from "./console.js";

const PAUSE_MILLISECONDS = 3000;

async function poll() {
  // A failed poll leaves the page as it is, and the next one tries again.
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(poll, PAUSE_MILLISECONDS);
}

setTimeout(poll, PAUSE_MILLISECONDS);
