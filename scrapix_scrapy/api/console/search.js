// Searching a job's index as you type.

import { call } from "./api.js";
import { byId, element, outsideLink, setText, showingErrors } from "./dom.js";
import { plural, urlInJob } from "./format.js";
import { pageButton } from "./page.js";
import { debounced, latestOnly } from "./timing.js";

const HITS_A_PAGE = 10;
const words = byId("search-words");
const list = byId("search-hits");
const more = byId("search-more");
const nextSignal = latestOnly();
let job = null;

export function showSearch(latest) {
  const before = job;
  job = latest;
  if (job.job_id !== before?.job_id) {
    clear();
    search();
  } else if (job.documents_sent !== before.documents_sent && !list.children.length) {
    // Hits that are being read stay as they are.
    search();
  }
}

function clear() {
  list.replaceChildren();
  setText(byId("search-summary"));
  more.hidden = true;
}

function search(offset = 0) {
  const [q, signal] = [words.value.trim(), nextSignal()];
  return showingErrors(byId("search-error"), async () => {
    if (!q) return clear();
    const asked = { q, job_id: job.job_id, limit: HITS_A_PAGE, offset, snippets: true, fields: ["url"] };
    const found = await call("POST", "search", { body: JSON.stringify(asked), signal });
    if (!offset) list.replaceChildren();
    list.append(...found.hits.map(row));
    if (offset) list.children[offset]?.querySelector("button").focus();
    const shown = list.children.length;
    more.hidden = found.estimatedTotalHits <= shown;
    const hits = more.hidden ? plural(shown, "hit") : `First ${shown} hits`;
    setText(byId("search-summary"), shown ? `${hits} in ${found.processingTimeMs} ms` : "No hits");
  });
}

function row(hit) {
  const { title: page, heading, url } = hit._section;
  const title = [page, page.includes(heading) ? "" : heading].filter(Boolean).join(" › ") || "(no title)";
  const pieces = hit._snippet.map(({ text, match }) => (match ? element("mark", {}, text) : text));
  return element(
    "li",
    {},
    element("h3", {}, pageButton(job.job_id, hit.url, title)),
    element("p", { className: "quiet" }, outsideLink(url, urlInJob(url, job))),
    element("p", { className: "snippet" }, ...pieces),
  );
}

words.addEventListener("input", debounced(() => search()));
more.addEventListener("click", () => search(list.children.length));
