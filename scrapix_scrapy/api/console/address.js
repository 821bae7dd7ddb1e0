// All that decides what is shown is in the address, so Back, reload and bookmarks keep it.

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const href = (parts) =>
  `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;

export const inspectHref = (job, url) => href({ site: job.site_id, tab: "inspect", url });

/** The present address, with changes. */
export const here = (changes) => href({ ...address(), ...changes });

export function go(hash, { replaces = false } = {}) {
  if (hash === (location.hash || "#")) return;
  history[replaces ? "replaceState" : "pushState"](null, "", hash);
  dispatchEvent(new Event("hashchange"));
}
