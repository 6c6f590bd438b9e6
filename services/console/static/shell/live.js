// Keeps the page's live regions current, from the server's stream of events.
//
// A browser opens six connections to a host, so of the hidden tabs only one has a stream. It tells the others, and
// they keep only their `data-always` regions current, such as the count in their title.

import { lose, report, reportFailure } from "./notices.js";
import { morph, page, parse, redraw, request } from "./pages.js";

/** For how long a change that was drawn counts as not seen. */
export const NOTICING_MILLISECONDS = 1500;
const RETRY_MILLISECONDS = 2000;
// The server speaks every 15 seconds.
const SILENCE_MILLISECONDS = 40_000;
const PAUSE_MILLISECONDS = 500;
const MOST_RECENT = 1000;

const tabs = new BroadcastChannel(`events ${page.dataset.workspace}`);
const stale = new Set();
let recent = [];
let stream, timer, refreshing, shownAt, everythingAt, hasLock, lockRequest;

const regions = () => [...page.querySelectorAll("[data-follows]")];

function follows({ dataset }, change) {
  const types = dataset.follows.split(" ");
  if (!types.includes(change.type) && !types.includes(change.type.replace(/\..*/, ".*"))) return false;
  const subjects = ["conversation", "contact"].filter((subject) => dataset[subject]);
  return !subjects.length || subjects.some((subject) => dataset[subject] === change[subject]);
}

function mark(isStale) {
  for (const region of regions().filter(isStale)) stale.add(region.id);
  if (!refreshing) refreshStale();
}

export function refreshAll() {
  everythingAt = performance.now();
  mark(() => true);
}

/** The first change is drawn at once, and those that come meanwhile together. */
async function refreshStale() {
  const due = regions().filter((each) => stale.has(each.id) && (!document.hidden || "always" in each.dataset));
  if (!due.length) return;
  refreshing = true;
  try {
    due.forEach((region) => stale.delete(region.id));
    const bySource = Map.groupBy(due, (region) => region.dataset.source ?? location.pathname + location.search);
    await Promise.all([...bySource].map(([source, group]) => refresh(source, group.map((region) => region.id))));
    // A stream can be open while a service that the page needs is down, so the banner goes only now.
    if (document.body.classList.contains("live")) lose(null);
  } finally {
    setTimeout(() => ((refreshing = false), refreshStale()), PAUSE_MILLISECONDS);
  }
}

async function refresh(source, ids) {
  const askedAt = performance.now();
  const xhr = await request("GET", source, { headers: { "X-Regions": ids.join(" ") } });
  // A page that was shown meanwhile may be newer than this answer.
  if (shownAt > askedAt) return ids.forEach((id) => stale.add(id));
  // Its contact was erased, and nothing of theirs may stay on show.
  const isAboutAContact = regions().some(({ id, dataset }) => id !== "queue" && dataset.follows.includes("contact."));
  if (xhr.status === 404 && isAboutAContact) return location.reload();
  if (xhr.status !== 200) return reportFailure(xhr);
  const fresh = parse(xhr);
  for (const id of ids) {
    const [region, copy] = [document, fresh].map((each) => each.getElementById(id));
    if (region && copy) morph(region, copy);
  }
  const count = document.getElementById("queue")?.dataset.count;
  document.title = (count ? `(${count}) ` : "") + page.dataset.title;
  dispatchEvent(new CustomEvent("regions:shown", { detail: { ids } }));
}

function receive(message) {
  if (message.kind === "lost") return lose(message.what);
  if (message.kind === "ready") {
    document.querySelectorAll("[name=csrf]").forEach((input) => (input.value = message.csrf));
    document.body.classList.add("live");
    refreshAll();
  } else {
    recent = [...recent, ...message.changes.map((change) => ({ ...change, at: performance.now() }))].slice(-MOST_RECENT);
    mark((region) => message.changes.some((change) => follows(region, change)));
    dispatchEvent(new CustomEvent("changes", { detail: message.changes }));
  }
}

function disconnect() {
  stream?.close();
  clearTimeout(timer);
  document.body.classList.remove("live");
}

function retry() {
  disconnect();
  timer = setTimeout(connect, RETRY_MILLISECONDS);
}

function connect() {
  disconnect();
  if (document.hidden && !hasLock) return;
  const fail = () => lose("network");
  timer = setTimeout(fail, SILENCE_MILLISECONDS);
  stream = new EventSource(`/events?${new URLSearchParams({ workspace: page.dataset.workspace })}`);
  stream.onerror = fail;
  stream.onmessage = ({ data }) => {
    clearTimeout(timer);
    timer = setTimeout(fail, SILENCE_MILLISECONDS);
    if (document.hidden) tabs.postMessage(JSON.parse(data));
    receive(JSON.parse(data));
  };
}

/** Browsers offer locks only over HTTPS and on localhost. Elsewhere, hidden tabs catch up when they are shown. */
function connectIfInSight() {
  lockRequest?.abort();
  hasLock = false;
  connect();
  if (!document.hidden) return;
  const { signal } = (lockRequest = new AbortController());
  const hold = () => {
    if (signal.aborted) return;
    hasLock = true;
    connect();
    return new Promise((release) => signal.addEventListener("abort", release));
  };
  navigator.locks?.request(tabs.name, { signal }, hold).catch(() => {});
}

if (page.dataset.workspace) {
  connectIfInSight();
  tabs.onmessage = ({ data }) => document.hidden && receive(data);
  document.addEventListener("visibilitychange", connectIfInSight);
  addEventListener("pagehide", disconnect);
  addEventListener("pageshow", ({ persisted }) => persisted && connect());
  addEventListener("offline", () => lose("network"));
  addEventListener("online", connect);
  // Whatever noticed the loss, only a new stream can tell that it is over.
  addEventListener("connection:lost", retry);
  addEventListener("signed-in", () => {
    document.getElementById("signing-in").close();
    report();
    connect();
    // It may be someone else, with another role.
    if (!page.matches("[data-whole]")) redraw();
  });
  // What happened while the page was on its way may not be in it.
  addEventListener("page:shown", ({ detail: { askedAt } }) => {
    shownAt = performance.now();
    const since = recent.filter((change) => change.at >= askedAt);
    mark((region) => everythingAt >= askedAt || since.some((change) => follows(region, change)));
  });
}

// Signing in again, in a dialog over the page.
addEventListener("click", ({ target }) => {
  if (!target.closest("[data-sign-in]")) return;
  const dialog = document.getElementById("signing-in");
  const address = `/sign-in?${new URLSearchParams({ again: page.dataset.workspace })}`;
  htmx.ajax("GET", address, { source: dialog }).then(() => dialog.showModal(), () => {});
});
