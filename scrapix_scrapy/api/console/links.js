// A site's broken links, each with every page that holds it.

import { here, inspectHref } from "./address.js";
import { jobPath } from "./api.js";
import { element } from "./dom.js";
import { card, empty, link, listItem, plainCard, quiet, rows } from "./elements.js";
import { count, plural, sentence } from "./format.js";
import { errorOf, jobLink, placeholder, rowLimit, searchField, urlLink, urlText } from "./parts.js";
import { remote } from "./remote.js";

const [LINKS_A_PAGE, SOURCES_SHOWN] = [25, 5];

export function linksView(site, at) {
  const job = site.checked;
  if (!job) return plainCard("links", empty("Broken links are listed after a whole crawl."));
  const { limit, more } = rowLimit(LINKS_A_PAGE);
  const search = at.filter?.trim() ?? "";
  const entry = brokenLinks(job, "some", { search, limit, linked_from_limit: SOURCES_SHOWN });
  const found = entry.data;
  const source = element("span.quiet", {}, "Found by ", jobLink(job));
  const items = found?.links.map((each) => row(each, job, at));
  const list = found?.total
    ? [errorOf(entry), rows(items), found.next && more]
    : empty(search ? "None matches." : "Every link that the crawl followed led to a page.");
  const notes = [
    job.queued &&
      `That crawl stopped with ${plural(job.queued, "URL")} left, which it did not check.`,
    site.undoneBy.has(job.job_id) &&
      "That crawl was rolled back, so some pages that hold a link may be missing.",
  ].map((text) => text && element("p.note", {}, text));
  const title = found?.total ? plural(found.total, "broken link") : "Broken links";
  const field = searchField("filter", "Find a link, or a page that holds one");
  return card("links", title, source, notes, field, found ? list : placeholder(entry));
}

export const brokenLinks = (job, key, query) =>
  remote(`links ${job.job_id} ${key}`, jobPath(job.job_id, "/broken-links"), {
    query,
    version: job.completed_at,
  });

function row(broken, job, at) {
  const { url, reason, linked_from_total: total, sitemap } = broken;
  const whole = at.all === url && brokenLinks(job, url, { search: url, limit: 1000 });
  const sources = (whole?.data?.links.find((it) => it.url === url) ?? broken).linked_from;
  const rest = total - sources.length;
  const name = link(urlText(url, job), inspectHref(job, url), "a.name");
  return listItem(
    url,
    element("div", {}, name, quiet(sentence(reason))),
    element(
      "div.sources",
      {},
      total && quiet(`On ${plural(total, "page")}`),
      sources.map((source) => element("p", {}, urlLink(source, job))),
      rest && link(`Show ${count(rest)} more`, here({ all: url }), "a.name"),
      whole && errorOf(whole),
      sitemap && quiet("Listed in ", urlLink(sitemap, job)),
    ),
  );
}
