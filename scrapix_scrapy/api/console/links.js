// A site's broken links, each with every page that holds it.

import { here, href } from "./address.js";
import { isAtWork, jobPath } from "./api.js";
import { element } from "./dom.js";
import { capitalised, count, jobName, plural, readable } from "./format.js";
import {
  card,
  empty,
  errorOf,
  placeholder,
  rowLimit,
  searchField,
  urlLink,
  urlText,
} from "./parts.js";
import { remote } from "./remote.js";

const [LINKS_A_PAGE, SOURCES_SHOWN] = [25, 5];

export function linksView(site, at) {
  const hasEnded = (job) => job.kind === "crawl" && job.has_details && !isAtWork(job);
  const job = [site.crawl, ...site.history].find(hasEnded);
  if (!job)
    return card("links", null, null, empty("Broken links are listed when a crawl has ended."));
  const { limit, more } = rowLimit(LINKS_A_PAGE);
  const search = at.filter?.trim() ?? "";
  const entry = read(job, "some", { search, limit, linked_from_limit: SOURCES_SHOWN });
  const found = entry.data;
  const source = element(
    "span.quiet",
    {},
    "Found by ",
    element("a", { href: href({ job: job.job_id }) }, jobName(job)),
  );
  const list = found?.total
    ? [
        errorOf(entry),
        element(
          "ul.rows",
          {},
          found.links.map((link) => row(link, job, at)),
        ),
        found.next && more,
      ]
    : empty(search ? "None matches." : "Every link that the crawl followed led to a page.");
  const title = found?.total ? plural(found.total, "broken link") : "Broken links";
  const field = searchField("filter", "Find a link, or a page that holds one");
  return card("links", title, source, field, found ? list : placeholder(entry));
}

const read = (job, key, query) =>
  remote(`links ${job.job_id} ${key}`, jobPath(job.job_id, "/broken-links"), {
    query,
    version: job.completed_at,
  });

function row(link, job, at) {
  const { url, reason, linked_from_total: total, sitemap } = link;
  const whole = at.all === url && read(job, url, { search: url, limit: 1000 });
  const sources = (whole?.data?.links.find((it) => it.url === url) ?? link).linked_from;
  const rest = total - sources.length;
  return element(
    "li",
    { "data-key": url },
    element(
      "div",
      {},
      element(
        "a.name",
        { href: href({ site: job.site_id, tab: "inspect", url }) },
        urlText(url, job),
      ),
      element("p.quiet", {}, capitalised(readable(reason))),
    ),
    element(
      "div.sources",
      {},
      total && element("p.quiet", {}, `On ${plural(total, "page")}`),
      sources.map((source) => element("p", {}, urlLink(source, job))),
      rest && element("a.name", { href: here({ all: url }) }, `Show ${count(rest)} more`),
      whole && errorOf(whole),
      sitemap && element("p.quiet", {}, "Listed in ", urlLink(sitemap, job)),
    ),
  );
}
