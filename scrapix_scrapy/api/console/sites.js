// The first page: every site, and the latest jobs.

import { href } from "./address.js";
import { addSite } from "./configs.js";
import { element } from "./dom.js";
import { badge, button, card, link, listItem, plainCard, quiet, rows } from "./elements.js";
import { fromNow, readable, siteName } from "./format.js";
import { changes, jobLink, placeholder, rowLimit, statusBadge } from "./parts.js";
import { polled } from "./remote.js";

const [SITES_A_PAGE, JOBS_A_PAGE] = [25, 5];
const COLUMNS = ["Site", "Status", "Changes", "Last job", "Next run"];

export function sitesView() {
  const { limit, more } = rowLimit(SITES_A_PAGE);
  const entry = polled("sites", { limit: limit + 1 });
  const jobs = latestJobs();
  const sites = entry.data;
  if (!sites) return { titles: ["Sites"], content: placeholder(entry) };
  const columns = COLUMNS.map((it) => element("span", {}, it));
  const list = [
    element("div.columns", { "aria-hidden": "true" }, columns),
    rows(sites.slice(0, limit).map(siteRow)),
    sites.length > limit && more,
  ];
  const content = sites.length
    ? [element("h1", {}, "Sites"), plainCard("sites", list)]
    : element(
        "section.card.welcome",
        {},
        element("h1", {}, "No sites yet"),
        element("p", {}, "Give a site's address, and search its pages here as they arrive."),
        button("Add your first site", addSite, "button.primary"),
      );
  return { titles: ["Sites"], content: [content, jobs] };
}

function siteRow(site) {
  const job = site.last_job;
  const [next] = site.saved_configs.flatMap((it) => it.next_run_at ?? []).sort();
  const isBroken = site.saved_configs.some((it) => it.last_error);
  const name = link(siteName(site.config), href({ site: site.site_id }), "a.name");
  return listItem(
    site.site_id,
    element("div", {}, name, quiet(ownership(site))),
    isBroken ? badge("Cannot start", "bad") : job ? statusBadge(job) : badge("Not run yet"),
    element("div", {}, job && changes(job)),
    element("span.quiet", {}, job && fromNow(job.started_at)),
    element("span.quiet", {}, next ? `Next ${fromNow(next)}` : "No schedule"),
  );
}

export function ownership({ index_uid: index, owner, config }) {
  const isUsual = config.start_urls[0].replace(/\/$/, "").endsWith(`://${owner}`);
  return `Index ${index}${isUsual ? "" : `, as ${readable(owner)}`}`;
}

function latestJobs() {
  const { limit, more } = rowLimit(JOBS_A_PAGE, "jobs");
  const jobs = polled("jobs", { limit: limit + 1 }).data;
  if (!jobs?.length) return null;
  const items = jobs.slice(0, limit).map((job) => jobRow(job, siteName(job)));
  return card("jobs", "Latest jobs", null, rows(items, ".jobs"), jobs[limit] && more);
}

export function jobRow(job, detail) {
  return listItem(
    job.job_id,
    element("div", {}, jobLink(job, "a.name"), quiet(detail)),
    statusBadge(job),
    element("div", {}, changes(job)),
    element("span.quiet", {}, fromNow(job.started_at)),
  );
}
