// Sends a message, shows its trail as it happens, and then lets the server draw the outcome.

import { canSend, refresh, report } from "./console.js";

const UNREACHABLE = { id: "unreachable" };
const form = document.getElementById("composer");

async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Shows the message at once. Returns the list that takes its steps. */
function begin(text) {
  const [sent, running] = ["sent", "running"].map((id) => document.getElementById(id).content.cloneNode(true));
  const steps = running.querySelector("ol");
  sent.querySelector(".text").textContent = running.querySelector("h3").textContent = text;
  document.querySelectorAll("#messages .empty, #turns > div > p").forEach((hint) => hint.remove());
  document.querySelector("#messages ol").append(sent);
  document.querySelector("#turns > div").append(running);
  for (const id of ["messages", "turns"]) document.getElementById(id).scrollTop = 0;
  return steps;
}

/** Resolves to what went wrong, if anything did, as `report` takes it. */
async function send(body, steps) {
  const response = await fetch(form.action, { method: "POST", body });
  for await (const event of eventsIn(response)) {
    if (!event.step) return event.problem && { text: event.problem };
    // The server's templates escaped it.
    steps.insertAdjacentHTML("beforeend", event.step);
  }
  return UNREACHABLE;
}

// Another version or team starts a new chat. The fragment brings the focus back to the list.
document.getElementById("choice").addEventListener("change", ({ target }) => {
  target.form.action = `/playground#${target.id}`;
  target.form.submit();
});

form?.addEventListener("submit", async (event) => {
  if (event.defaultPrevented) return;
  event.preventDefault();
  const box = form.elements.text;
  const text = box.value;
  box.value = "";
  if (!(await canSend(form))) {
    box.value = text + box.value;
    return (form.ariaBusy = null);
  }
  const body = new FormData(form);
  body.set("text", text);
  const failure = await send(body, begin(text)).catch(() => UNREACHABLE);
  report(failure);
  if (failure) box.value ||= text;
  await refresh().catch(() => {});
  document.querySelector(".typing")?.remove();
  form.ariaBusy = null;
  document.getElementById("spoken").textContent = document.querySelector("#messages li:last-child")?.innerText ?? "";
});
