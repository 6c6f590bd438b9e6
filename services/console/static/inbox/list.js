// Keeping the list still while someone scrolls or points at it. Its rows are updated, and their order waits.

const list = () => document.getElementById("conversations");
const rowsOf = (of) => [...of.querySelectorAll(".entry:not(.found), .gap")];
const isPointedAt = () => matchMedia("(hover: hover)").matches && list().matches(":hover");
const isHeld = () => list().parentElement.scrollTop > 0 || isPointedAt();
/** The rows' ids in the server's order. */
let order = [];

/** Stands where a row has left, so that the next one does not slide under the pointer. */
function gapFor(row) {
  const gap = Object.assign(document.createElement("div"), { id: row.id, className: "gap" });
  const { height } = row.getBoundingClientRect();
  // The pages' policy lets a script set a style, but not morph one in.
  queueMicrotask(() => (document.getElementById(row.id).style.height = `${height}px`));
  return gap;
}

function arrange(parent, rows) {
  const after = rowsOf(parent).at(-1)?.nextSibling ?? null;
  rows.forEach((row) => parent.insertBefore(row, after));
}

addEventListener("morphing", ({ detail: { fresh } }) => {
  const next = fresh.id === "conversations" ? fresh : fresh.querySelector("#conversations");
  if (!next) return;
  const coming = new Map(rowsOf(next).map((row) => [row.id, row]));
  order = [...coming.keys()];
  queueMicrotask(tellOfChanges);
  if (next.parentElement.id !== list().parentElement.id || !isHeld()) return;
  const [shown, box] = [rowsOf(list()), list().parentElement];
  const kept = shown.flatMap((row) => coming.get(row.id) ?? (isPointedAt() ? gapFor(row) : []));
  arrange(next, [...kept, ...[...coming.values()].filter((row) => !kept.includes(row))]);
  // A row above may still grow, shrink or go.
  const topOf = (row) => row.getBoundingClientRect().top;
  const staying = shown.filter((row) => coming.has(row.id));
  const anchor = staying.find((row) => row.matches(":hover")) ?? staying.find((row) => topOf(row) >= topOf(box));
  const top = anchor && topOf(anchor);
  if (anchor) queueMicrotask(() => box.scrollBy(0, topOf(document.getElementById(anchor.id)) - top));
});

const isInOrder = () => rowsOf(list()).filter((row) => row.matches(".entry")).every((row, index) => row.id === order[index]);

function tellOfChanges() {
  document.getElementById("reorder").hidden = isInOrder();
}

function release() {
  list().querySelectorAll(".gap").forEach((gap) => gap.remove());
  if (!isInOrder()) arrange(list(), order.map((id) => document.getElementById(id)));
  tellOfChanges();
}

order = rowsOf(list()).map((row) => row.id);

for (const type of ["scroll", "pointerover"]) addEventListener(type, () => isHeld() || release(), { capture: true, passive: true });

addEventListener("click", ({ target }) => {
  if (!target.closest("#reorder")) return;
  list().parentElement.scrollTo(0, 0);
  release();
  list().focus();
});
