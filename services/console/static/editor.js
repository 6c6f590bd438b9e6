// Nothing typed in the editor is lost: following a link saves first, and leaving any other way asks.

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
  const link = event.target.closest("a[href^='/']");
  if (!link || !edited() || event.ctrlKey || event.metaKey || event.shiftKey || link.hasAttribute("download")) return;
  if ("discard" in link.dataset) return delete form.dataset.edited;
  event.preventDefault();
  form.elements.next.value = link.getAttribute("href");
  form.requestSubmit();
  form.elements.next.value = "";
});

addEventListener("beforeunload", (event) => edited() && event.preventDefault());

for (const current of document.querySelectorAll(".tabs [aria-current]")) {
  current.parentElement.scrollLeft = current.offsetLeft - current.parentElement.clientWidth / 2;
}
