// Going from page to page in place. The server always draws a whole page, which is morphed into the one on show.

import { forgetFleetingDrafts, restoreDrafts } from "./drafts.js";
import { drawBanner, report, reportFailure, showToast } from "./notices.js";
import { arrive, hasLeft, restorePlace, savePlace } from "./places.js";

export const page = document.getElementById("page");
const toggled = new WeakSet();
let visits = 0;
let departures = 0;

/** Changes whenever the person asks for another page, by a link or by Back. */
export const departureCount = () => departures;

const isVisiting = () => document.body.classList.contains("loading");

/** Resolves to the request when it ends in any way. Its status is 0 if nothing answered. */
export function request(verb, address, { headers, values, multipart, onProgress } = {}) {
  // htmx sends one request at a time for each element, so each gets its own.
  const source = document.body.appendChild(Object.assign(document.createElement("div"), { hidden: true }));
  source.setAttribute("hx-sync", "this");
  if (multipart) source.setAttribute("hx-encoding", "multipart/form-data");
  return new Promise((resolve) => {
    source.addEventListener("htmx:beforeSend", ({ detail: { xhr } }) => {
      xhr.addEventListener("progress", () => onProgress?.(xhr));
      xhr.addEventListener("loadend", () => (source.remove(), resolve(xhr)));
    });
    htmx.ajax(verb, address, { source, headers, values, handler() {} }).catch(() => {});
  });
}

export const parse = (xhr) => new DOMParser().parseFromString(xhr.responseText, "text/html");

export const isPage = (xhr) => xhr.responseText.includes('<div id="page"');

function isTheServers(attribute, element) {
  if (attribute === "open") return element.localName !== "dialog" && !toggled.has(element);
  return attribute !== "aria-busy";
}

/** Makes an element like its fresh copy, but for what the person has typed, opened or is waiting for. */
export function morph(element, fresh) {
  const focused = document.activeElement;
  dispatchEvent(new CustomEvent("morphing", { detail: { fresh } }));
  restoreDrafts(fresh);
  Idiomorph.morph(element, fresh, { callbacks: { beforeAttributeUpdated: isTheServers } });
  restoreDrafts(element);
  htmx.process(element);
  if (document.activeElement === document.body) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

const assetsOf = (of) => [...of.head.querySelectorAll("script, link")].map((each) => each.outerHTML).join();

/** Shows the page that answered. `history` is "push", "replace" or "back". */
export function show(xhr, address, { history: how, askedAt, focus = true }) {
  const fresh = parse(xhr);
  const next = fresh.getElementById("page");
  const url = new URL(address, location);
  // Another area has other scripts and styles, and so has a newer release.
  const alike = assetsOf(fresh) === assetsOf(document) && next.dataset.workspace === page.dataset.workspace;
  if (!alike) return how === "back" ? location.reload() : load(url);
  const moved = url.pathname !== location.pathname;
  dispatchEvent(new CustomEvent("page:leaving", { detail: { url } }));
  savePlace();
  history[how === "push" && url.href !== location.href ? "pushState" : "replaceState"](null, "", url);
  document.documentElement.lang = fresh.documentElement.lang;
  document.title = fresh.title;
  morph(page, next);
  drawBanner();
  if (moved) scrollTo(0, 0);
  settle({ back: how === "back", focus });
  if (moved && document.activeElement === document.body) document.getElementById("main").focus({ preventScroll: true });
  dispatchEvent(new CustomEvent("page:shown", { detail: { askedAt } }));
}

function load(url) {
  const here = url.pathname + url.search === location.pathname + location.search;
  if (here) location.reload();
  else location.assign(url);
}

function settle({ back, focus }) {
  arrive();
  showToast();
  if ((back && restorePlace()) || !focus) return;
  const target = document.getElementById(location.hash.slice(1)) ?? document.querySelector("[data-edited] [aria-invalid]");
  target?.focus();
  if (target?.id === "field.name" && !target.ariaInvalid) target.select();
}

/** Goes to an address. Of several visits at once, the last wins. */
export async function visit(address, { history = "push", focus = true, leaving = false } = {}) {
  const [url, own, askedAt] = [new URL(address, location), ++visits, performance.now()];
  if (leaving) departures++;
  document.body.classList.add("loading");
  const xhr = await request("GET", url.pathname + url.search);
  if (own !== visits) return;
  document.body.classList.remove("loading");
  if (!isPage(xhr)) {
    // What the address shows must be the page: after Back, the browser's own error is better than the wrong page.
    if (xhr.status === 200 || history === "back") return load(url);
    return showToast(), reportFailure(xhr);
  }
  if (leaving) forgetFleetingDrafts(), report();
  show(xhr, xhr.responseURL + url.hash, { history, askedAt, focus });
}

/** Draws the page again, as it now is on the server, unless another is on its way. */
export const redraw = async () => isVisiting() || visit(location, { history: "replace", focus: false });

addEventListener("click", (event) => {
  const summary = event.target.closest("summary");
  if (summary) toggled.add(summary.parentElement);
  const link = event.target.closest("a[href^='/']:not([download], [target], [hx-get])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (link.closest("[data-whole]")) return;
  event.preventDefault();
  // After the first click, another link may have come under the pointer.
  if (event.detail < 2) visit(link.href, { leaving: true });
});

addEventListener("popstate", () => (hasLeft() || isVisiting()) && visit(location, { history: "back", leaving: true }));

addEventListener("htmx:configRequest", ({ detail }) => (detail.headers["X-Workspace"] = page.dataset.workspace));

// An element with hx-get, such as a search box, gets a page too.
addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.etc.handler || detail.target !== page) return;
  document.body.classList.remove("loading");
  Object.assign(detail.etc, { own: ++visits, askedAt: performance.now() });
});

addEventListener("htmx:beforeSwap", (event) => {
  const { xhr, target, etc } = event.detail;
  if (target === page || !isPage(xhr)) event.preventDefault();
  if (xhr.status >= 400 && !isPage(xhr)) reportFailure(xhr);
  else if (etc.own === visits) show(xhr, xhr.responseURL, { history: "replace", askedAt: etc.askedAt, focus: false });
});

addEventListener("htmx:sendError", ({ detail }) => detail.etc.handler || reportFailure(detail.xhr));

restoreDrafts(document);
settle({ back: performance.getEntriesByType("navigation")[0]?.type !== "navigate", focus: true });
