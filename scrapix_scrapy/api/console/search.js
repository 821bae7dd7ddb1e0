// Searching a site's index as you type.

import { here } from "./address.js";
import { element } from "./dom.js";
import { empty, link, plainCard, quiet } from "./elements.js";
import { plural } from "./format.js";
import { errorOf, placeholder, rowLimit, searchField, urlLink } from "./parts.js";
import { forget, redraw, remote } from "./remote.js";

const HITS_A_PAGE = 10;

export function searchView(site, at) {
  const [key, q] = [`search ${site.site_id}`, at.q?.trim()];
  const field = searchField("q", "Search the index", () => {
    forget(key);
    redraw();
  });
  if (!q) return plainCard("search", field, empty("Search as the site's readers would."));
  const { limit, more } = rowLimit(HITS_A_PAGE);
  const body = { q, job_id: site.crawl.job_id, limit, snippets: true, fields: ["url"] };
  const entry = remote(key, "search", { body, version: site.version });
  const found = entry.data;
  if (!found) return plainCard("search", field, placeholder(entry));
  const hasMore = found.estimatedTotalHits > found.hits.length;
  const hits = (hasMore ? "First " : "") + plural(found.hits.length, "hit");
  const items = found.hits.map((hit) => row(hit, q, site.crawl));
  const results = [
    element("p.quiet", { role: "status" }, `${hits} in ${found.processingTimeMs} ms`),
    element("ol.rows", {}, items),
    hasMore && more,
  ];
  return plainCard(
    "search",
    field,
    errorOf(entry),
    found.hits.length ? results : empty("No hits."),
  );
}

function row(hit, q, job) {
  const { title: page, heading, url } = hit._section;
  const title = [page, page.includes(heading) ? "" : heading].filter(Boolean).join(" › ");
  const pieces = hit._snippet.map(({ text, match }) => (match ? element("mark", {}, text) : text));
  // The index may have completed or corrected the query's words.
  const matches = hit._snippet.filter(({ match }) => match).map(({ text }) => text);
  const mark = [...new Set([q, ...matches].map((text) => text.toLowerCase()))].join(" ");
  const name = link(title || "(no title)", here({ page: hit.url, heading, mark }), "a.name");
  return element(
    "li",
    { "data-key": url, dir: "auto" },
    element("h3", {}, name),
    quiet(urlLink(url, job)),
    element("p.snippet", { dir: "auto" }, pieces),
  );
}
