// A save can bring in someone else's reordering. The focus, and what was typed during that save, follow their rows.

/** The controls that were edited since the last save was sent. */
const edited = new Set();
/** The new path of each row that moved, by its old one. Null unless the page on its way has such rows. */
let moves = null;
/** What the controls held just before that page was shown. */
let held = null;

const isField = (control) => control.name?.startsWith("field.");
const named = (name) => [...document.getElementsByName(name)];

function hold(control) {
  const { name, value, checked, selectionStart, selectionEnd } = control;
  const row = name.slice("field.".length, name.lastIndexOf("]") + 1);
  return {
    name: moves[row] ? name.replace(row, moves[row]) : name,
    index: named(name).indexOf(control),
    edit: edited.has(control) && control.type !== "file" && { value, checked },
    selection: control === document.activeElement && [selectionStart, selectionEnd],
  };
}

function restore({ name, index, edit, selection }) {
  const control = named(name)[index];
  if (!control) return;
  if (edit) Object.assign(control, edit).dispatchEvent(new Event("input", { bubbles: true }));
  if (selection) control.focus();
  if (Number.isInteger(selection[0])) control.setSelectionRange(...selection);
}

addEventListener("input", ({ target }) => isField(target) && edited.add(target));

addEventListener("action:sent", () => edited.clear());

addEventListener("action:answered", ({ detail: { xhr } }) => (moves = JSON.parse(xhr.getResponseHeader("x-moves"))));

addEventListener("page:leaving", ({ detail: { url } }) => {
  // The person may have asked for another page meanwhile, which has none of these rows.
  const isSaved = moves && url.searchParams.has("rows");
  held = isSaved ? [...new Set([...edited, document.activeElement])].filter(isField).map(hold) : null;
  moves = null;
});

addEventListener("page:shown", () => held?.forEach(restore));
