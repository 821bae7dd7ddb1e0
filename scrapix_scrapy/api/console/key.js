// The API key, which lasts as long as the tab.

import { address, here } from "./address.js";
import { byId, setText } from "./dom.js";

const NAME = "scrapix-key";
const dialog = byId("key-dialog");
let asking = null;

/** Takes the key from a link, and leaves none of it in the address bar. */
export function adoptKeyFromLink() {
  const { key } = address();
  if (!key) return;
  sessionStorage.setItem(NAME, key);
  history.replaceState(null, "", here({ key: null }).replace(/^#$/, location.pathname));
  dialog.close();
}

export async function currentKey() {
  while (!sessionStorage.getItem(NAME)) await (asking ??= ask());
  return sessionStorage.getItem(NAME);
}

export function refuseKey(key, reason) {
  // A slow answer may be about a key that has been replaced since.
  if (sessionStorage.getItem(NAME) !== key) return;
  sessionStorage.removeItem(NAME);
  setText(byId("key-error"), reason);
}

async function ask() {
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  asking = null;
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(NAME, byId("key").value.trim());
  event.target.reset();
  setText(byId("key-error"));
  dialog.close();
});
