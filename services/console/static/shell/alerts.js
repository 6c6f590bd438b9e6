// A notification and a sound when someone starts to wait, on any page. The inbox's bell switches them on.

import { toast } from "./notices.js";

const CHIME_MILLISECONDS = 2000;
const { workspace } = document.getElementById("page").dataset;
const setting = `${workspace} alerts`;
let audio;

const isOn = () => localStorage.getItem(setting) === "on";
const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
const mayNotify = () => navigator.serviceWorker && window.Notification?.permission === "granted";

async function play() {
  [660, 880].forEach((frequency, index) => {
    const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio, { gain: 0.2 })];
    const start = audio.currentTime + index * 0.18;
    volume.gain.setTargetAtTime(0, start, 0.12);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.6);
  });
  await sleep(CHIME_MILLISECONDS);
}

/** Once for all tabs, by one that the browser lets play. */
async function chime() {
  audio ??= new AudioContext();
  await Promise.race([audio.resume(), sleep(CHIME_MILLISECONDS)]);
  if (audio.state !== "running") return;
  await (navigator.locks?.request("chime", { ifAvailable: true }, (lock) => lock && play()) ?? play());
}

/** It names nobody, since it may show on a locked screen. Phones take notifications only from a service worker. */
async function notify(conversation, words) {
  const worker = await navigator.serviceWorker.getRegistration("/static/");
  const options = { body: workspace, tag: conversation, icon: "/static/logo.svg", data: `/inbox/${conversation}` };
  await worker?.showNotification(words, options);
}

addEventListener("changes", ({ detail: changes }) => {
  const words = document.getElementById("someone-waits");
  const waits = changes.filter(({ type, assignee }) => type === "conversation.needs_person" && ["", words.dataset.person].includes(assignee));
  if (!isOn() || !waits.length) return;
  chime();
  if (mayNotify()) waits.forEach(({ conversation }) => notify(conversation, words.content.textContent));
});

addEventListener("click", async ({ target }) => {
  const texts = target.closest("#alerts")?.dataset;
  if (!texts) return;
  localStorage.setItem(setting, isOn() ? "off" : "on");
  drawBell();
  if (!isOn()) return toast(texts.off);
  chime();
  await window.Notification?.requestPermission();
  if (mayNotify()) await navigator.serviceWorker.register("/static/notifications.js");
  toast(mayNotify() ? texts.on : texts.soundOnly);
});

const drawBell = () => document.getElementById("alerts")?.setAttribute("aria-pressed", isOn());

addEventListener("page:shown", drawBell);
addEventListener("storage", drawBell);
drawBell();
