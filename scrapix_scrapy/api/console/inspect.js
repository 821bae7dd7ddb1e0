// Why a URL is in the index, or is not.

import { go, here, href } from "./address.js";
import { diffView } from "./diff.js";
import { element } from "./dom.js";
import { capitalised, count, moment, readable } from "./format.js";
import {
  badge,
  button,
  card,
  facts,
  outcomeBadge,
  placeholder,
  rowLimit,
  urlLink,
  urlText,
} from "./parts.js";
import { forget, kept, redraw, remote } from "./remote.js";

const LINKS_A_PAGE = 10;

export function inspectView(site, at) {
  const [job, url] = [site.crawl, at.url?.trim()];
  const key = `inspect ${site.site_id} ${url}`;
  function onsubmit(event) {
    event.preventDefault();
    forget(key);
    go(href({ site: site.site_id, tab: "inspect", url: event.target.elements[0].value.trim() }));
    redraw();
  }
  const attributes = {
    value: at.url,
    inputmode: "url",
    autocapitalize: "off",
    spellcheck: "false",
  };
  const field = element("input", {
    "aria-label": "URL or path",
    placeholder: "Paste a URL, or a path",
    ...attributes,
  });
  const form = card(
    "inspect",
    "Why is a page in the index, or not?",
    null,
    element("form.inline", { onsubmit }, field, element("button.primary", {}, "Inspect")),
  );
  if (!url) return form;
  const { limit, more } = rowLimit(LINKS_A_PAGE);
  const query = { url, job_id: job.job_id, linked_from_limit: limit };
  const entry = remote(key, "inspect", {
    query,
    version: site.history.map((it) => it.status).join(),
  });
  if (!entry.data) return [form, placeholder(entry)];
  const main = element("div.stack", {}, outcomeCard(entry.data, job), liveCard(entry.data, job));
  return [form, element("div.split", {}, main, linksCard(entry.data, job, more))];
}

function explanation(isGood, verdict, { reason, advice }) {
  return element(
    "div.verdict",
    {},
    badge(verdict, isGood ? "good" : "warn"),
    element("h3", {}, capitalised(readable(reason))),
    advice && element("p.quiet", {}, readable(advice)),
  );
}

function outcomeCard(found, job) {
  const { indexed, page, target, documents } = found;
  const inspectLink = (url) =>
    element("p", {}, element("a", { href: here({ url, rows: null }) }, urlText(url, job)));
  const values = {
    URL: urlLink(found.url, job),
    Outcome: outcomeBadge(found.outcome),
    Rule: found.rule && element("code", {}, found.rule),
    "HTTP status": found.http_status && String(found.http_status),
    Job:
      found.job_id && element("a", { href: href({ job: found.job_id }) }, found.job_id.slice(0, 8)),
    "Leads to": target && [
      inspectLink(target.url),
      element("p.quiet", {}, target.indexed ? "Indexed" : capitalised(target.reason)),
    ],
    "Similar and indexed": found.similar?.length && found.similar.map(inspectLink),
    Title: page?.metadata?.title && element("bdi", {}, page.metadata.title),
    Crawled: page?.crawled_at && moment(page.crawled_at),
  };
  const stored = indexed && storedPage(page?.url ?? found.url, documents);
  return card(
    "outcome",
    null,
    null,
    explanation(indexed, indexed ? "In the index" : "Not in the index", found),
    facts(values),
    stored,
  );
}

function storedPage(url, documents) {
  const state = kept(`documents ${url}`);
  function toggle() {
    state.isOpen = !state.isOpen;
    redraw();
  }
  const read = element("a.button", { href: here({ page: url }) }, "Read the stored page");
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
  const intro = element(
    "p.quiet",
    {},
    "See what a crawl would keep and drop today. Nothing is written.",
  );
  const content = !entry
    ? intro
    : entry.data
      ? liveResult(entry.data.live, job)
      : placeholder(entry);
  return card("live", "On the site now", button("Fetch it now", fetchNow), content);
}

function liveResult(live, job) {
  const part = (title, content) => element("div", {}, element("h3", {}, title), content);
  const values = {
    URL: urlLink(live.url, job),
    Rule: live.rule && element("code", {}, live.rule),
    "HTTP status": live.http_status && String(live.http_status),
    Title: live.title && element("bdi", {}, live.title),
    "Stored text": live.diff === "" && "The same",
  };
  return [
    explanation(
      live.would_index,
      live.would_index ? "Would be indexed" : "Would not be indexed",
      live,
    ),
    live.warning && element("p.warning", {}, live.warning),
    facts(values),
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
  return card(
    "linked-from",
    "Linked from",
    element("span.quiet", {}, total && count(total)),
    total
      ? element(
          "ul.rows",
          {},
          urls.map((url) => element("li", {}, urlLink(url, job))),
        )
      : element("p.quiet", {}, "No crawled page links to it."),
    total > urls.length && more,
    sitemap && element("p.quiet", {}, "Listed in ", urlLink(sitemap, job)),
  );
}
