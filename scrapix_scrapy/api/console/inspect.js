// Why a URL is in the index, or is not.

import { go, here, inspectHref } from "./address.js";
import { diffView } from "./diff.js";
import { element } from "./dom.js";
import { badge, button, card, definitions, link, listItem, plainCard, quiet, rows } from "./elements.js";
import { count, moment, sentence } from "./format.js";
import { idLink, outcomeBadge, placeholder, rowLimit, urlLink, urlText } from "./parts.js";
import { forget, kept, redraw, remote } from "./remote.js";

const LINKS_A_PAGE = 10;

export function inspectView(site, at) {
  const [job, url] = [site.crawl, at.url?.trim()];
  const key = `inspect ${site.site_id} ${url}`;
  function onsubmit(event) {
    event.preventDefault();
    forget(key);
    go(inspectHref(site, event.target.elements[0].value.trim()));
    redraw();
  }
  const label = { "aria-label": "URL or path", placeholder: "Paste a URL, or a path" };
  const typing = { inputmode: "url", autocapitalize: "off", spellcheck: "false" };
  const field = element("input", { value: at.url, ...label, ...typing });
  const box = element("form.inline", { onsubmit }, field, element("button.primary", {}, "Inspect"));
  const form = card("inspect", "Why is a page in the index, or not?", null, box);
  if (!url) return form;
  const { limit, more } = rowLimit(LINKS_A_PAGE);
  const query = { url, job_id: job.job_id, linked_from_limit: limit };
  // An answer reads the whole ledger, so only a URL that waits its turn follows a job's progress.
  const isQueued = kept(key).data?.outcome === "queued";
  const version = isQueued ? site.version : site.history.map((it) => it.status).join();
  const entry = remote(key, "inspect", { query, version });
  if (!entry.data) return [form, placeholder(entry)];
  const main = element("div.stack", {}, outcomeCard(entry.data, job), liveCard(entry.data, job));
  return [form, element("div.split", {}, main, linksCard(entry.data, job, more))];
}

function explanation(isGood, headline, { reason, advice }) {
  return element(
    "div.headline",
    {},
    badge(headline, isGood ? "good" : "warn"),
    element("h3", {}, sentence(reason)),
    advice && quiet(sentence(advice)),
  );
}

const basics = ({ url, outcome, rule, http_status: status }, job) => ({
  URL: urlLink(url, job),
  Outcome: outcome && outcomeBadge(outcome),
  Rule: rule && element("code", {}, rule),
  "HTTP status": status && String(status),
});

function outcomeCard(found, job) {
  const { indexed, page, target, documents } = found;
  const inspectLink = (url) => element("p", {}, link(urlText(url, job), inspectHref(job, url)));
  const values = {
    ...basics(found, job),
    Job: found.job_id && idLink(found.job_id),
    "Leads to": target && [
      inspectLink(target.url),
      quiet(target.indexed ? "Indexed" : sentence(target.reason)),
    ],
    "Similar and indexed": found.similar?.length && found.similar.map(inspectLink),
    Title: page?.metadata?.title && element("bdi", {}, page.metadata.title),
    Crawled: page?.crawled_at && moment(page.crawled_at),
  };
  const stored = indexed && storedPage(page?.url ?? found.url, documents);
  const headline = indexed ? "In the index" : "Not in the index";
  return plainCard("outcome", explanation(indexed, headline, found), definitions(values), stored);
}

function storedPage(url, documents) {
  const state = kept(`documents ${url}`);
  function toggle() {
    state.isOpen = !state.isOpen;
    redraw();
  }
  const read = link("Read the stored page", here({ page: url }), "a.button");
  const label = `${state.isOpen ? "Hide" : "Show"} the JSON`;
  return [
    element("div.actions", {}, read, button(label, toggle)),
    state.isOpen && text(JSON.stringify(documents, null, 2), "Documents"),
  ];
}

const text = (content, label) =>
  element("pre", { tabindex: "0", role: "region", "aria-label": label }, content);

/** Not in the address, so that opening a link never makes a request to the site. */
function liveCard({ url }, job) {
  const [state, key] = [kept(`fetching ${url}`), `live ${url}`];
  function fetchNow() {
    state.isAsked = true;
    forget(key);
    redraw();
  }
  const query = { url, job_id: job.job_id, fetch: true, linked_from_limit: 1 };
  const entry = state.isAsked && remote(key, "inspect", { query });
  const intro = quiet("See what a crawl would keep and drop today. Nothing is written.");
  const result = entry && (entry.data ? liveResult(entry.data.live, job) : placeholder(entry));
  return card("live", "On the site now", button("Fetch it now", fetchNow), result || intro);
}

function liveResult(live, job) {
  const part = (title, content) => element("div", {}, element("h3", {}, title), content);
  const values = {
    ...basics(live, job),
    Title: live.title && element("bdi", {}, live.title),
    "Stored text": live.diff === "" && "The same",
  };
  const headline = live.would_index ? "Would be indexed" : "Would not be indexed";
  return [
    explanation(live.would_index, headline, live),
    live.warning && element("p.warning", {}, live.warning),
    definitions(values),
    live.diff && part("Changed since it was stored", diffView(live.diff)),
    element(
      "div.pair",
      {},
      live.markdown && part("Kept", text(live.markdown, "Kept")),
      live.dropped?.length && part("Dropped", text(live.dropped.join("\n\n"), "Dropped")),
    ),
  ];
}

function linksCard({ linked_from: urls, linked_from_total: total, sitemap }, job, more) {
  const items = urls.map((url) => listItem(url, urlLink(url, job)));
  return card(
    "linked-from",
    "Linked from",
    element("span.quiet", {}, total && count(total)),
    total ? rows(items) : quiet("No crawled page links to it."),
    total > urls.length && more,
    sitemap && quiet("Listed in ", urlLink(sitemap, job)),
  );
}
