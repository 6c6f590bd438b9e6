// Shows a message at once, and its trail as it happens. The server then draws the outcome.

let steps, shown;

/** The lines of the answer so far. The last may be cut short. */
const eventsIn = (xhr) => (xhr.status === 200 ? xhr.responseText.split("\n").slice(0, -1).map((line) => JSON.parse(line)) : []);

const onComposer = (type, listener) => addEventListener(type, (event) => event.target.id === "composer" && listener(event.detail));

onComposer("action:sent", ({ values }) => {
  const [sent, running] = ["sent", "running"].map((id) => document.getElementById(id).content.cloneNode(true));
  [steps, shown] = [running.querySelector("ol"), 0];
  sent.querySelector(".text").textContent = running.querySelector("h3").textContent = values.get("text");
  document.querySelectorAll("#messages .empty, #turns > div > p").forEach((hint) => hint.remove());
  document.querySelector("#messages ol").append(sent);
  document.querySelector("#turns > div").append(running);
  for (const id of ["messages", "turns"]) document.getElementById(id).scrollTop = 0;
});

onComposer("action:progress", ({ xhr }) => {
  const events = eventsIn(xhr);
  // The server's templates escaped it.
  for (const { step } of events.slice(shown)) steps.insertAdjacentHTML("beforeend", step ?? "");
  shown = events.length;
});

onComposer("action:answered", (answer) => {
  answer.problem = eventsIn(answer.xhr).at(-1)?.problem;
  document.querySelector(".typing")?.remove();
  if (answer.xhr.status !== 200) document.querySelector("#messages li:last-child")?.remove();
});

addEventListener("page:shown", () => {
  const spoken = document.getElementById("spoken");
  if (spoken) spoken.textContent = document.querySelector("#messages li:last-child")?.innerText ?? "";
});

// Another version or team starts a new chat.
addEventListener("change", ({ target }) => target.form?.id === "choice" && target.form.requestSubmit());
