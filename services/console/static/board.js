// Moving about the board, and moving a deal. Dragging a card and its button's dialog fill the same form.

const dialog = document.getElementById("move");
const board = document.querySelector(".board");
const form = dialog?.querySelector("form");
let dragged;

function choose(card, stage) {
  const link = card.querySelector("a");
  dialog.querySelector("h2").textContent = link.textContent;
  form.elements.contact.value = card.dataset.contact;
  form.elements.from_stage.value = card.closest("[data-stage]").dataset.stage;
  form.elements.stage.value = stage;
  form.elements.next.value = `${form.elements.next.value.split("#")[0]}#${link.id}`;
}

function highlight(column) {
  board.querySelector(".over")?.classList.remove("over");
  column?.classList.add("over");
}

/** The column under a drag, unless the card is already in it. */
function destination(event) {
  const column = event.target.closest("[data-stage]");
  return dragged && column && !column.contains(dragged) ? column : null;
}

board?.addEventListener("click", ({ target }) => {
  if (!target.closest(".deal button")) return;
  choose(target.closest(".deal"), target.closest("[data-stage]").dataset.stage);
  dialog.showModal();
});

// Arrow keys go from card to card, which Tab would take hundreds of presses to do.
board?.addEventListener("keydown", (event) => {
  const card = event.target.closest(".deal");
  const step = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] }[event.key];
  if (!card || !step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const columns = [...board.querySelectorAll(".deals:has(.deal)")].map((list) => [...list.querySelectorAll(".deal")]);
  const across = columns.findIndex((cards) => cards.includes(card));
  const cards = columns[across + step[0]] ?? columns[across];
  cards[Math.min(columns[across].indexOf(card) + step[1], cards.length - 1)]?.querySelector("a").focus();
});

board?.addEventListener("dragstart", (event) => (dragged = event.target.closest?.(".deal")));

board?.addEventListener("dragend", () => highlight((dragged = null)));

board?.addEventListener("dragover", (event) => {
  highlight(destination(event));
  if (destination(event)) event.preventDefault();
});

board?.addEventListener("drop", (event) => {
  event.preventDefault();
  choose(dragged, destination(event).dataset.stage);
  form.requestSubmit();
});
