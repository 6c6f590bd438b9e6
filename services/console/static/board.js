// Moving about the board, and moving a deal: by dragging its card, or from its button's list of stages.

/** The moves that have no answer yet, in order. Their cards already stand where they are going. */
const pending = [];
/** The card in hand, as it was when picked up: the board may change under it. */
let held;

const byId = (id) => document.getElementById(id);
const columnOf = (element) => element.closest?.("[data-stage]");

function pickUp(card) {
  const { deal, contact } = card.dataset;
  held = { deal, contact, from: columnOf(card).dataset.stage, name: card.querySelector("a").textContent };
}

function place(deal, stage, isPending) {
  const [card, focused] = [byId(`card.${deal}`), document.activeElement];
  const column = document.querySelector(`[data-stage="${CSS.escape(stage)}"]`);
  if (!card) return;
  card.classList.toggle("pending", isPending);
  if (column && !column.contains(card)) column.querySelector(".deals").prepend(card);
  if (card.contains(focused)) focused.focus({ preventScroll: true });
}

function moveHeld(stage) {
  const form = byId("move");
  const move = { deal: held.deal, contact: held.contact, from_stage: held.from, stage };
  for (const [name, value] of Object.entries(move)) form.elements[name].value = value;
  pending.push({ ...held, stage });
  place(held.deal, stage, true);
  form.requestSubmit();
}

addEventListener("action:answered", ({ target, detail: { xhr } }) => {
  if (target.id !== "move") return;
  const { deal, from } = pending.shift();
  if (xhr.status === 200) return;
  // Later moves of this card started from where it never got to, so they will be refused too.
  for (const later of pending) if (later.deal === deal) later.from = from;
  place(deal, from, false);
});

function drawDestinations() {
  // Its contact may have been erased.
  if (!byId(`card.${held.deal}`)) return byId("destinations").close();
  byId("moving").textContent = held.name;
  for (const button of document.querySelectorAll("[data-to]")) button.disabled = button.dataset.to === held.from;
}

for (const type of ["page:shown", "regions:shown"]) {
  addEventListener(type, () => {
    for (const { deal, stage } of pending) place(deal, stage, true);
    if (byId("destinations")?.open) drawDestinations();
  });
}

/** What a search or a tag finds may all stand in stages that are out of sight. */
function showMatch() {
  const query = new URLSearchParams(location.search);
  const columns = [...document.querySelectorAll(".column:has(.deal)")];
  const isInSight = (column) => column.getBoundingClientRect().left >= 0 && column.getBoundingClientRect().right <= innerWidth;
  if ((query.get("q") || query.get("tag")) && !columns.some(isInSight)) columns[0]?.scrollIntoView({ block: "nearest", inline: "start" });
}

addEventListener("page:shown", showMatch);
showMatch();

addEventListener("click", ({ target }) => {
  const destination = target.closest("[data-to]");
  if (target.closest(".deal button")) {
    pickUp(target.closest(".deal"));
    drawDestinations();
    byId("destinations").showModal();
  } else if (destination) {
    byId("destinations").close();
    moveHeld(destination.dataset.to);
    byId(held.deal)?.focus();
  }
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

function highlight(column) {
  document.querySelector(".over")?.classList.remove("over");
  column?.classList.add("over");
}

/** The column under a card's drag, if it can take the card. */
function destinationOf({ target, dataTransfer }) {
  const column = dataTransfer.types.includes("text/x-deal") && held && columnOf(target);
  return column && column.dataset.stage !== held.from && !column.matches(".stranded") ? column : null;
}

addEventListener("dragstart", ({ target, dataTransfer }) => {
  if (!target.matches?.(".deal")) return;
  pickUp(target);
  dataTransfer.setData("text/x-deal", held.deal);
});

addEventListener("dragend", () => highlight(null));

addEventListener("dragover", (event) => {
  highlight(destinationOf(event));
  if (destinationOf(event)) event.preventDefault();
});

addEventListener("drop", (event) => {
  if (!destinationOf(event)) return;
  event.preventDefault();
  moveHeld(destinationOf(event).dataset.stage);
});
