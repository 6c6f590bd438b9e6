// What every page does: confirmations, Enter as a shortcut, one submission at a time, and focus after a redirect.

const address = new URL(location);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

const target = document.getElementById(address.hash.slice(1)) ?? document.querySelector("[data-edited] [aria-invalid]");
target?.focus();
if (target?.id === "field.name" && !target.ariaInvalid) target.select();

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm;
  const blank = form.matches(".composer") && !form.elements.text.value.trim();
  if (form.ariaBusy || blank || submitter?.ariaDisabled || (question && !confirm(question))) event.preventDefault();
  else if (form.method === "post" && submitter?.formMethod !== "dialog") form.ariaBusy = "true";
}, { capture: true });

// The back button brings a page back as it was left.
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((form) => (form.ariaBusy = null)));

addEventListener("keydown", (event) => {
  const button = document.getElementById(event.target.dataset.enter);
  if (button && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    button.click();
  }
});

/** Shows what went wrong at the top of the page: a text, or the template with this id. With neither, hides it. */
export function report({ text, id } = {}) {
  const problem = document.getElementById("problem");
  problem.replaceChildren(text ?? document.getElementById(id)?.content.cloneNode(true) ?? "");
  problem.hidden = !(text || id);
}

/** Whether the form can be sent, so that its text is not lost to a page that refuses it. If not, says why. */
export async function canSend(form) {
  const query = new URLSearchParams({ workspace: document.querySelector(".workspace").textContent });
  const response = await fetch(`/token?${query}`, { redirect: "manual" }).catch(() => null);
  // Signing in again, in another tab, makes a new token.
  if (response?.ok) form.elements.csrf.value = await response.text();
  else report({ id: response?.type === "opaqueredirect" ? "signed-out" : "unreachable" });
  return response?.ok;
}

/** Draws the page's `data-live` regions again from the server, and leaves alone those that have not changed. */
export async function refresh() {
  const response = await fetch(location.href);
  if (response.redirected) return location.reload();
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.innerHTML === region.innerHTML) continue;
    // Drawing it again would cut off a voice note.
    if ([...region.querySelectorAll("audio")].some((audio) => !audio.paused)) continue;
    const focused = region.contains(document.activeElement) && document.activeElement.id;
    region.replaceChildren(...fresh.childNodes);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}
