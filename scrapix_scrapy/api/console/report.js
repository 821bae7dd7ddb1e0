// What became of a job's URLs, and why.

import { here, href } from "./address.js";
import { jobPath } from "./api.js";
import { diffView } from "./diff.js";
import { element } from "./dom.js";
import { capitalised, count, plural, readable } from "./format.js";
import {
  OUTCOMES,
  empty,
  errorOf,
  outcomeBadge,
  placeholder,
  rowLimit,
  searchField,
  urlLink,
  urlText,
} from "./parts.js";
import { remote } from "./remote.js";

const [ROWS_A_PAGE, DIFFS_A_PAGE, LINES_OF_A_DIFF] = [50, 10, 30];
/** What the page viewer opens with. */
const SHOWN = { new: "", unchanged: "", changed: "changes", removed: "changes" };

const outcomesOf = (tab) => (tab === "skipped" ? ["skipped", "duplicate", "redirected"] : [tab]);

export const countOf = (job, tab) => outcomesOf(tab).reduce((sum, it) => sum + job.pages[it], 0);

export function reportOf(job, tab, at) {
  const filter = job.has_details && at.filter?.trim();
  const field = job.has_details && searchField("filter", "Find any URL or reason");
  if (filter) return [field, urls(job, null, filter)];
  if (!countOf(job, tab)) return [field, empty(`No pages ${OUTCOMES[tab].name.toLowerCase()}.`)];
  return [field, tab === "changed" ? diffs(job) : urls(job, tab)];
}

function urls(job, tab, search = "") {
  if (!job.has_details) {
    return empty(
      "This job's list of URLs is no longer kept. A site's five latest jobs have theirs.",
    );
  }
  const { limit, more } = rowLimit(ROWS_A_PAGE);
  const outcomes = tab ? outcomesOf(tab).map((outcome) => ["outcome", outcome]) : [];
  const query = [...outcomes, ...Object.entries({ search, limit })];
  const version = [job.status, tab ? countOf(job, tab) : Object.values(job.pages)].join();
  const entry = remote(`report ${job.job_id} ${tab}`, jobPath(job.job_id, "/report"), {
    query,
    version,
  });
  const report = entry.data;
  if (!report) return placeholder(entry);
  if (search && !report.total) {
    const link = element(
      "a",
      { href: href({ site: job.site_id, tab: "inspect", url: search }) },
      "Inspect it",
    );
    return empty("This job met no such URL. ", link, " to see why.");
  }
  const part = report.next ? `${count(report.urls.length)} of ` : "";
  return [
    errorOf(entry),
    element(
      "ul.rows.urls",
      {},
      report.urls.map((each) => row(each, job, tab)),
    ),
    element("p.quiet.total", { role: "status" }, part + plural(report.total, "URL")),
    report.next && more,
  ];
}

function row({ url, outcome, reason, linked_from: source }, job, tab) {
  const target =
    outcome in SHOWN
      ? here({ page: url, show: SHOWN[outcome] })
      : href({ site: job.site_id, tab: "inspect", url });
  const from = source && !(outcome in SHOWN) && [" · found on ", urlLink(source, job)];
  return element(
    "li",
    { "data-key": url },
    element(
      "div",
      {},
      element("a.name", { href: target }, urlText(url, job)),
      reason && element("p.quiet", {}, capitalised(readable(reason)), from),
    ),
    (!tab || tab === "skipped") && outcomeBadge(outcome),
  );
}

function diffs(job) {
  const { limit, more } = rowLimit(DIFFS_A_PAGE);
  const request = { query: { limit }, version: [job.status, job.pages.changed].join() };
  const entry = remote(`diffs ${job.job_id}`, jobPath(job.job_id, "/diff"), request);
  // With no earlier versions in the archive, the pages can still be listed.
  if (entry.error || entry.data?.pages.length === 0) return [errorOf(entry), urls(job, "changed")];
  if (!entry.data) return placeholder(entry);
  const rows = entry.data.pages.map(({ url, diff }) => {
    const whole = here({ page: url, show: "changes" });
    const name = element("a.name", { href: whole }, urlText(url, job));
    const rest = element("a", { href: whole }, "See the whole change");
    return element("li", { "data-key": url }, name, diffView(diff, LINES_OF_A_DIFF, rest));
  });
  return [element("ul.rows.diffs", {}, rows), entry.data.next && more];
}
