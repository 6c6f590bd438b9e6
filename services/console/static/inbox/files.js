// The files chosen for a reply: picked, pasted or dropped. Each conversation keeps its own.

import { chooseFiles } from "../shell/actions.js";
import { report } from "../shell/notices.js";

/** By the input's id, which has the conversation's. */
const chosen = new Map();

const input = () => document.querySelector(".composer [type=file]");
const current = () => chosen.get(input().id) ?? [];

function add(more) {
  const [files, { mostFiles, mostMegabytes, tooMuch }] = [[...current(), ...more], input().dataset];
  const fits = files.length <= mostFiles && files.reduce((sum, file) => sum + file.size, 0) <= mostMegabytes * 2 ** 20;
  report(fits ? "" : tooMuch);
  choose(fits ? files : current());
}

function choose(files) {
  chooseFiles(input(), files);
  document.getElementById("text").focus();
}

function chip(file) {
  const item = document.getElementById("chosen-file").content.firstElementChild.cloneNode(true);
  item.querySelector("span").textContent = file.name;
  item.querySelector("button").onclick = () => choose(current().filter((other) => other !== file));
  return item;
}

addEventListener("files:chosen", ({ target }) => {
  chosen.set(target.id, [...target.files]);
  document.getElementById("chosen").replaceChildren(...current().map(chip));
});

addEventListener("page:shown", () => input() && chooseFiles(input(), current()));

addEventListener("beforeunload", (event) => [...chosen.values()].flat().length && event.preventDefault());

addEventListener("change", ({ target }) => target === input() && add(target.files));

// Copying from a spreadsheet gives a picture beside the text, and the text is what was meant.
addEventListener("paste", ({ target, clipboardData }) => {
  if (target.id === "text" && clipboardData.files.length && !clipboardData.getData("text")) add(clipboardData.files);
});

const bringsFiles = (event) => input() && event.dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => bringsFiles(event) && event.preventDefault());

addEventListener("drop", (event) => {
  if (!bringsFiles(event)) return;
  event.preventDefault();
  add(event.dataTransfer.files);
});
