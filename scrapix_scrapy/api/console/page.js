// A page's markdown, as the index has it.

import { call } from "./api.js";
import { byId, element, outsideLink, setText, showingErrors } from "./dom.js";
import { latestOnly } from "./timing.js";

const dialog = byId("page-dialog");
const nextSignal = latestOnly();

export function pageButton(jobId, url, text) {
  const onclick = () => openPage(jobId, url);
  return element("button", { className: "link", ariaHasPopup: "dialog", onclick }, text);
}

async function openPage(jobId, url) {
  setText(byId("page-title"), "Page");
  setText(byId("page-markdown"));
  setText(byId("page-error"));
  byId("page-url").replaceChildren(outsideLink(url));
  dialog.showModal();
  await showingErrors(byId("page-error"), async () => {
    const page = await call("GET", "page", { query: { url, job_id: jobId }, signal: nextSignal() });
    setText(byId("page-title"), page.metadata?.title ?? "(no title)");
    setText(byId("page-markdown"), page.markdown || "(no text in the index)");
  });
}

byId("page-close").addEventListener("click", () => dialog.close());
