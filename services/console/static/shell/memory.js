// What a tab remembers across page loads, apart for each workspace.

const workspace = document.getElementById("page").dataset.workspace;

/** A Map, which is put away when the page is left. Before that, `tidy` can add to it or take from it. */
export function remembered(name, tidy = () => {}) {
  const key = `${workspace} ${name}`;
  const entries = new Map(JSON.parse(sessionStorage.getItem(key)));
  const save = () => workspace && sessionStorage.setItem(key, JSON.stringify([...entries]));
  addEventListener("pagehide", () => (tidy(entries), save()));
  // A hidden tab may be discarded with no further event.
  document.addEventListener("visibilitychange", save);
  return entries;
}

// Whoever signs in next at this computer finds nothing of the last person's.
if (new URLSearchParams(location.search).has("signed_out")) sessionStorage.clear();
