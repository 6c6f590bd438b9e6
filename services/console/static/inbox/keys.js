// Working the inbox from the keyboard.

const STEPS = { ArrowDown: 1, ArrowUp: -1 };

const byId = (id) => document.getElementById(id);
const inSight = (element) => element?.checkVisibility({ visibilityProperty: true });

/** From an entry that is not in the list, any step leads to the first. */
function neighbour(entry, step) {
  const entries = [...document.querySelectorAll(".entry")];
  return entries[entries.includes(entry) ? entries.indexOf(entry) + step : 0];
}

function commandFor({ key, altKey, target }) {
  const [step, open] = [STEPS[key], document.querySelector(".entry[aria-current]")];
  if (step && altKey && !target.matches("select")) return () => neighbour(open, step)?.click();
  if (step && target.matches(".entry, #q, #conversations")) return () => (neighbour(target, step) ?? byId("q")).focus();
  if (key === "/" && !target.matches("input, textarea, select")) return () => byId("q").focus();
  if (key === "Escape" && target.closest("#details") && inSight(byId("close"))) return () => byId("close").click();
  if (key === "Escape" && target.closest(".chat, #details")) {
    return () => (inSight(byId("back")) ? byId("back").click() : (open ?? byId("q")).focus());
  }
}

addEventListener("keydown", (event) => {
  const command = !event.ctrlKey && !event.metaKey && !event.isComposing && commandFor(event);
  if (!command) return;
  event.preventDefault();
  command();
});

let isOpening = false;

addEventListener("click", ({ target }) => (isOpening = Boolean(target.closest(".entry:not(.found)"))));

// Whoever opens a conversation can type at once, but a phone's keyboard would cover it.
addEventListener("page:shown", () => {
  if (!isOpening || !byId("text")) return;
  isOpening = false;
  document.querySelector(".entry[aria-current]")?.scrollIntoView({ block: "nearest" });
  byId(matchMedia("(pointer: coarse)").matches ? "state" : "text").focus();
});
