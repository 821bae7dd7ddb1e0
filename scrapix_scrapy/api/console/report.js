// What became of a job's URLs, and why.

import { here, inspectHref } from "./address.js";
import { jobPath } from "./api.js";
import { diffView } from "./diff.js";
import { element } from "./dom.js";
import { empty, link, listItem, quiet, rows } from "./elements.js";
import { count, plural, sentence } from "./format.js";
import {
  OUTCOMES,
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
    const inspect = link("Inspect it", inspectHref(job, search));
    return empty("This job met no such URL. ", inspect, " to see why.");
  }
  const part = report.next ? `${count(report.urls.length)} of ` : "";
  return [
    errorOf(entry),
    rows(
      report.urls.map((each) => row(each, job, tab)),
      ".urls",
    ),
    element("p.quiet.total", { role: "status" }, part + plural(report.total, "URL")),
    report.next && more,
  ];
}

function row({ url, outcome, reason, linked_from: source }, job, tab) {
  const target =
    outcome in SHOWN ? here({ page: url, show: SHOWN[outcome] }) : inspectHref(job, url);
  const from = source && !(outcome in SHOWN) && [" · found on ", urlLink(source, job)];
  return listItem(
    url,
    element(
      "div",
      {},
      link(urlText(url, job), target, "a.name"),
      reason && quiet(sentence(reason), from),
    ),
    (!tab || tab === "skipped") && outcomeBadge(outcome),
  );
}

/** A rollback has no list of URLs, so its diffs have the pages that it added and removed too. */
export function diffs(job) {
  const { limit, more } = rowLimit(DIFFS_A_PAGE);
  const query = { limit, added_and_removed: Boolean(job.rolled_back) };
  const request = { query, version: [job.status, job.pages.changed].join() };
  const entry = remote(`diffs ${job.job_id}`, jobPath(job.job_id, "/diff"), request);
  // With no earlier versions in the archive, the pages can still be listed.
  if (entry.error || entry.data?.pages.length === 0) {
    return [errorOf(entry), job.rolled_back ? empty("No pages to show.") : urls(job, "changed")];
  }
  if (!entry.data) return placeholder(entry);
  const items = entry.data.pages.map(({ url, diff }) => {
    const whole = here({ page: url, show: "changes" });
    const name = link(urlText(url, job), whole, "a.name");
    const rest = link("See the whole change", whole);
    return listItem(url, name, diffView(diff, LINES_OF_A_DIFF, rest));
  });
  return [rows(items, ".diffs"), entry.data.next && more];
}
