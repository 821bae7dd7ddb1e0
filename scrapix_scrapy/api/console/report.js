// What became of a job's URLs, and why.

import { call, jobPath } from "./api.js";
import { byId, element, outsideLink, setText, showingErrors } from "./dom.js";
import { count, plural, urlInJob } from "./format.js";
import { pageButton } from "./page.js";
import { debounced, latestOnly } from "./timing.js";

const ROWS_A_PAGE = 50;
const INDEXED = ["new", "changed", "unchanged"];
const list = byId("report-rows");
const more = byId("report-more");
const nextSignal = latestOnly();
let job = null;
let cursor = null;
let loadedTotal = null;
let restUntil = 0;

const outcomes = () => byId("report-kinds").querySelector(":checked").value.split(" ");
const total = () => outcomes().reduce((sum, outcome) => sum + job.pages[outcome], 0);

export function showReport(latest) {
  const isAnother = latest.job_id !== job?.job_id;
  job = latest;
  if (isAnother) list.replaceChildren();
  const isInUse =
    list.children.length > ROWS_A_PAGE ||
    list.contains(document.activeElement) ||
    byId("page-dialog").open;
  if (isAnother || (total() !== loadedTotal && !isInUse && Date.now() > restUntil)) load();
}

async function load(after = "") {
  const [began, signal, expected] = [Date.now(), nextSignal(), total()];
  const query = [
    ...outcomes().map((outcome) => ["outcome", outcome]),
    ...Object.entries({ search: byId("report-filter").value, limit: ROWS_A_PAGE, cursor: after }),
  ];
  [restUntil, loadedTotal, more.hidden] = [Infinity, null, more.hidden || !after];
  await showingErrors(byId("report-error"), async () => {
    const report = await call("GET", jobPath(job.job_id, "/report"), { query, signal });
    const rows = report.urls.map(row);
    if (!after) list.replaceChildren();
    list.append(...rows);
    if (after) rows[0]?.querySelector("a, button")?.focus();
    [cursor, loadedTotal, more.hidden] = [report.next, expected, !report.next];
    const part = cursor ? `${count(list.children.length)} of ` : "";
    setText(byId("report-summary"), report.total ? part + plural(report.total, "URL") : "None");
  });
  // The server reads all of a job's URLs for a report, so a large job is asked less often.
  if (!signal.aborted) restUntil = Date.now() + 10 * (Date.now() - began);
}

function row({ url, outcome, reason, linked_from: source }) {
  const isIndexed = INDEXED.includes(outcome);
  const badge = element("span", { className: "badge" }, outcome);
  badge.dataset.status = outcome;
  const link = (to) => outsideLink(to, urlInJob(to, job));
  const from = source && !isIndexed ? [" · linked from ", link(source)] : [];
  return element(
    "li",
    {},
    isIndexed ? pageButton(job.job_id, url, urlInJob(url, job)) : link(url),
    badge,
    reason && element("p", { className: "quiet" }, element("b", {}, reason), ...from),
  );
}

byId("report-kinds").addEventListener("change", () => load());
byId("report-filter").addEventListener("input", debounced(() => load(), 250));
more.addEventListener("click", () => load(cursor));
