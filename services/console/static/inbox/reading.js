// Reading a conversation: keeping the place, marking it as read, telling of messages below, and keeping times current.

import { request } from "../shell/pages.js";

const TICK_MILLISECONDS = 20_000;
const NEAR_THE_END_PIXELS = 60;
const relative = () => new Intl.RelativeTimeFormat(document.documentElement.lang, { style: "short" });

const scroller = () => document.querySelector(".messages");
// The column is reversed, so its end is at 0.
const isAtTheEnd = () => scroller().scrollTop > -NEAR_THE_END_PIXELS;
const lastMessage = () => [...document.querySelectorAll(".message")].at(-1)?.id;
let lastSeen, lastRead;

/** A browser's own anchoring loses its hold when rows move, and not every browser has it. */
function keepThePlace() {
  const box = scroller();
  if (!box || isAtTheEnd()) return;
  const topOf = (element) => element.getBoundingClientRect().top;
  const anchor = [...box.querySelectorAll(".message")].findLast((each, index) => !index || topOf(each) <= topOf(box));
  const top = topOf(anchor);
  queueMicrotask(() => anchor.isConnected && box.scrollBy(0, topOf(anchor) - top));
}

function markRead() {
  if (document.hidden) return;
  const [form, state] = ["read", "state"].map((id) => document.getElementById(id));
  const { lastMessageTime, queueEtag } = JSON.parse(state?.dataset.seen ?? "{}");
  const [before, now] = [lastRead, (lastRead = [location.pathname, lastMessageTime, queueEtag].join())];
  // With nothing new to read, someone has marked it as unread on purpose.
  if (form && now !== before) request("POST", form.getAttribute("action"), { values: new FormData(form) });
}

function tellOfNewMessages() {
  if (!scroller()) return;
  if (isAtTheEnd() || !document.getElementById(lastSeen)) lastSeen = lastMessage();
  document.getElementById("latest").hidden = lastSeen === lastMessage();
}

function ago(seconds) {
  const minutes = Math.max(1, Math.floor(seconds / 60));
  if (minutes < 60) return relative().format(-minutes, "minute");
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? relative().format(-hours, "hour") : relative().format(-Math.floor(hours / 24), "day");
}

function tick() {
  const now = Date.now() / 1000;
  for (const each of document.querySelectorAll("[data-since]")) each.textContent = ago(now - each.dataset.since);
  for (const each of document.querySelectorAll("[data-until]")) each.hidden = now >= each.dataset.until;
  for (const each of document.querySelectorAll("[data-from]")) each.hidden = now < each.dataset.from;
}

function catchUp() {
  markRead();
  tellOfNewMessages();
  tick();
}

addEventListener("morphing", keepThePlace);
addEventListener("page:shown", catchUp);
addEventListener("regions:shown", catchUp);
addEventListener("scroll", tellOfNewMessages, { capture: true, passive: true });
addEventListener("action:sent", ({ target }) => target.matches(".composer") && scroller().scrollTo(0, 0));

addEventListener("click", ({ target }) => {
  if (!target.closest("#latest")) return;
  scroller().scrollTo(0, 0);
  scroller().focus();
});

setInterval(tick, TICK_MILLISECONDS);
catchUp();
