// One job: its progress, its counts, and the buttons that control it.

import { cancel, pause, resume, rollBack } from "./actions.js";
import { href } from "./address.js";
import { isAtWork } from "./api.js";
import { attentionCard, unconfirmedCard } from "./attention.js";
import { chart } from "./chart.js";
import { element } from "./dom.js";
import { button, card, plainCard, quiet } from "./elements.js";
import { count, duration, jobName, moment, plural, siteName, size } from "./format.js";
import { OUTCOMES, idLink, jobLink, statusBadge } from "./parts.js";
import { polled } from "./remote.js";
import { countOf, diffs, reportOf } from "./report.js";

const JOB_ID = /(?<=^job )([\w-]+)/;

const hasPages = (job) => job.kind !== "rollback" && job.status !== "pending";

export function jobView(job, site, at) {
  const withPages = Object.keys(OUTCOMES).filter((outcome) => countOf(job, outcome));
  const usual = withPages.includes("changed") ? "changed" : (withPages[0] ?? "new");
  const tab = Object.hasOwn(OUTCOMES, at.tab) ? at.tab : usual;
  const speed = job.pages_crawled && job.has_details && chart(job);
  return [
    plainCard("job", summary(job, site, jobName(job)), isAtWork(job) && speed),
    unconfirmedCard(job, site),
    attentionCard(job, site),
    hasPages(job) && plainCard("pages", counts(job, !at.filter && tab), reportOf(job, tab, at)),
    job.rolled_back && card("pages", "What it changed", null, diffs(job)),
    !isAtWork(job) && speed && card("speed", "Speed", null, speed),
  ];
}

export const latestJobCard = (job, site) =>
  plainCard("job", summary(job, site, jobLink(job)), hasPages(job) && counts(job));

function summary(job, site, title) {
  const rollback = site.undoneBy.get(job.job_id);
  const { new: added, changed, removed } = job.pages;
  const hasWritten = added || changed || removed || job.rolled_back;
  const isInEffect = !isAtWork(job) && hasWritten && !rollback;
  const canRollBack = isInEffect && !["batch", "extract"].includes(job.kind);
  const buttons = [
    job.status === "running" && button("Pause", () => pause(job)),
    job.status === "paused" && button("Resume", () => resume(job)),
    isAtWork(job) && button("Cancel…", () => cancel(job), "button.danger"),
    canRollBack && button("Roll back…", () => rollBack(job)),
  ];
  const status = element("span", { id: "job-status", role: "status" }, statusBadge(job));
  const name = element("div.title", {}, element("h2", {}, title), status);
  return [
    element(
      "div.heading",
      {},
      element("div", {}, name, quiet(jobSummary(job))),
      element("div.actions", {}, buttons),
    ),
    job.waiting_for &&
      element("p.note", { id: "job-wait" }, "Waiting for ", withJobLink(job.waiting_for), "."),
    job.waiting_for?.includes("SCRAPIX_RUNNING_JOBS") && pausedJobs(),
    job.rolled_back && element("p.note", {}, undone(job.rolled_back)),
    rollback && element("p.note", {}, jobLink(rollback), " has undone what this job changed."),
    isAtWork(job) && job.status !== "pending" && progress(job),
  ];
}

const withJobLink = (text) =>
  text.split(JOB_ID).map((piece, at) => (at % 2 ? idLink(piece) : piece));

/** No job need end by itself while these hold the places. */
const pausedJobs = () =>
  polled("jobs", { status: "paused", limit: 5 }).data?.map((job) =>
    element("p.note", {}, jobLink(job), ` of ${siteName(job)} is paused, and keeps its place.`),
  );

function undone({ job_id: id, restored, removed }) {
  const done = `${plural(restored, "document")} restored, and ${count(removed)} removed.`;
  const next = "The next crawl brings it in step with the site again.";
  return ["The index went back to how it was before job ", idLink(id), `: ${done} ${next}`];
}

function jobSummary(job) {
  const pages = job.pages_crawled && `${plural(job.pages_crawled, "page")} crawled`;
  const bytes = job.bytes_downloaded && size(job.bytes_downloaded);
  const time = job.status !== "pending" && duration(job.duration_seconds);
  return [moment(job.started_at), time, pages, bytes].filter(Boolean).join(" · ");
}

function progress(job) {
  const found = job.pages_crawled + job.queued + job.in_flight;
  const limit = job.max_pages >= job.pages_crawled ? job.max_pages : found;
  const value = String(job.pages_crawled / (Math.min(found, limit) || 1));
  const left = job.eta_seconds && `about ${duration(job.eta_seconds)} left`;
  const words = [`${count(job.queued + job.in_flight)} queued`, left].filter(Boolean).join(", ");
  return element(
    "div.progress",
    {},
    element("progress", { value, "aria-label": "URLs done, of those found so far" }),
    element("span.quiet", { id: "job-left" }, words),
  );
}

function counts(job, current) {
  const links = Object.entries(OUTCOMES).map(([tab, { name, tone }]) => {
    const number = countOf(job, tab);
    return element(
      "a",
      { href: href({ job: job.job_id, tab }), "aria-current": tab === current && "page" },
      element("span.quiet", {}, name),
      element("b", { "data-tone": number ? tone : "none" }, count(number)),
    );
  });
  return element("nav.counts", { "aria-label": "Pages by outcome" }, links);
}
