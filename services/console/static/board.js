// Moving about the board, and moving a deal. Dragging a card and its button's dialog fill the same form.

let dragged;

/** Fills the form, and returns it. */
function choose(card, stage) {
  const form = document.querySelector("#move form");
  const link = card.querySelector("a");
  form.querySelector("h2").textContent = link.textContent;
  form.elements.contact.value = card.dataset.contact;
  form.elements.from_stage.value = card.closest("[data-stage]").dataset.stage;
  form.elements.stage.value = stage;
  form.elements.next.value = `${form.elements.next.value.split("#")[0]}#${link.id}`;
  return form;
}

function highlight(column) {
  document.querySelector(".over")?.classList.remove("over");
  column?.classList.add("over");
}

/** The column under a drag, unless the card is already in it. */
function destination(event) {
  const column = event.target.closest("[data-stage]");
  return dragged && column && !column.contains(dragged) ? column : null;
}

addEventListener("click", ({ target }) => {
  if (!target.closest(".deal button")) return;
  choose(target.closest(".deal"), target.closest("[data-stage]").dataset.stage);
  document.getElementById("move").showModal();
});

// Arrow keys go from card to card, which Tab would take hundreds of presses to do.
addEventListener("keydown", (event) => {
  const card = event.target.closest(".deal");
  const step = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] }[event.key];
  if (!card || !step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const columns = [...document.querySelectorAll(".deals:has(.deal)")].map((list) => [...list.querySelectorAll(".deal")]);
  const across = columns.findIndex((cards) => cards.includes(card));
  const cards = columns[across + step[0]] ?? columns[across];
  cards[Math.min(columns[across].indexOf(card) + step[1], cards.length - 1)]?.querySelector("a").focus();
});

addEventListener("dragstart", (event) => (dragged = event.target.closest?.(".deal")));

addEventListener("dragend", () => highlight((dragged = null)));

addEventListener("dragover", (event) => {
  highlight(destination(event));
  if (destination(event)) event.preventDefault();
});

addEventListener("drop", (event) => {
  if (!destination(event)) return;
  event.preventDefault();
  choose(dragged, destination(event).dataset.stage).requestSubmit();
});
