// Nothing typed in the editor is lost: following a link saves first, and leaving any other way asks.

import { canSend } from "./console.js";

const form = document.getElementById("editor");
const edited = () => "edited" in form.dataset && !form.ariaBusy;

form.addEventListener("input", ({ target }) => {
  if (target.name !== "guidance") form.dataset.edited = "";
  // The server would refuse the whole form unread, and the edits in it with it.
  if (target.files) {
    const bytes = [...target.files].reduce((sum, file) => sum + file.size, 0);
    target.setCustomValidity(bytes > target.dataset.mostBytes ? target.dataset.tooLarge : "");
    target.reportValidity();
  }
  // An agent that may call on others may also hand back.
  if (target.name === "field.mode") {
    const [returns, handsOn] = form.elements["field.mode"];
    if (target === handsOn) returns.checked ||= handsOn.checked;
    else handsOn.checked &&= returns.checked;
  }
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download], [target])");
  if (!link || !edited() || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if ("discard" in link.dataset) return delete form.dataset.edited;
  event.preventDefault();
  form.elements.next.value = link.getAttribute("href");
  form.requestSubmit();
  form.elements.next.value = "";
});

form.addEventListener("submit", async (event) => {
  if (event.defaultPrevented || !("edited" in form.dataset)) return;
  event.preventDefault();
  const next = form.elements.next.value;
  if (!(await canSend(form))) return (form.ariaBusy = null);
  // `submit()` fires no second event, but nor does it send the button that was pressed.
  const pressed = { type: "hidden", name: "action", value: event.submitter?.value ?? "" };
  form.append(Object.assign(document.createElement("input"), pressed));
  form.elements.next.value = next;
  form.submit();
});

addEventListener("beforeunload", (event) => edited() && event.preventDefault());

// On a phone, the tabs and the tree scroll.
for (const list of document.querySelectorAll(".tabs, .tree")) {
  const current = list.querySelector("[aria-current]");
  if (current) list.scrollTo(current.offsetLeft - list.clientWidth / 2, current.offsetTop - list.clientHeight / 2);
}
