// What every page does. docs/console.md says how a template asks for each of these.

import "./shell/actions.js";
import "./shell/live.js";
import { lose } from "./shell/notices.js";
import { page } from "./shell/pages.js";

/** For a form that loads a whole page: whether it can be sent, so that its text is not lost to a refusal. */
export async function canSend(form) {
  const query = new URLSearchParams({ workspace: page.dataset.workspace });
  const response = await fetch(`/token?${query}`, { redirect: "manual" }).catch(() => null);
  if (response?.ok) form.elements.csrf.value = await response.text();
  else lose(response?.type === "opaqueredirect" ? "sign-in" : response ? "services" : "network");
  return response?.ok;
}
