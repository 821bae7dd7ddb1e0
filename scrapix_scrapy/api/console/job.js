// One job: its progress, its counts, and the buttons that control it.

import { cancel, pause, resume, rollBack } from "./actions.js";
import { href } from "./address.js";
import { isAtWork } from "./api.js";
import { attentionCard, unconfirmedCard } from "./attention.js";
import { chart } from "./chart.js";
import { element } from "./dom.js";
import { count, duration, jobName, moment, plural, size } from "./format.js";
import { OUTCOMES, button, card, statusBadge } from "./parts.js";
import { countOf, reportOf } from "./report.js";

const JOB_ID = /(?<=^job )([\w-]+)/;

const hasPages = (job) => job.kind !== "rollback" && job.status !== "pending";

export function jobView(job, site, at) {
  const withPages = Object.keys(OUTCOMES).filter((outcome) => countOf(job, outcome));
  const usual = withPages.includes("changed") ? "changed" : (withPages[0] ?? "new");
  const tab = Object.hasOwn(OUTCOMES, at.tab) ? at.tab : usual;
  const speed = hasPages(job) && job.has_details && chart(job);
  return [
    card("job", null, null, summary(job, jobName(job)), isAtWork(job) && speed),
    unconfirmedCard(job, site),
    attentionCard(job, site),
    hasPages(job) &&
      card("pages", null, null, counts(job, !at.filter && tab), reportOf(job, tab, at)),
    !isAtWork(job) && speed && card("speed", "Speed", null, speed),
  ];
}

export function latestJobCard(job) {
  const title = element("a", { href: href({ job: job.job_id }) }, jobName(job));
  return card("job", null, null, summary(job, title), hasPages(job) && counts(job));
}

function summary(job, title) {
  const { new: added, changed, removed } = job.pages;
  const hasWritten = added || changed || removed || job.rolled_back;
  const canRollBack = !isAtWork(job) && hasWritten && !["batch", "extract"].includes(job.kind);
  const buttons = [
    job.status === "running" && button("Pause", () => pause(job)),
    job.status === "paused" && button("Resume", () => resume(job)),
    isAtWork(job) && button("Cancel…", () => cancel(job), "button.danger"),
    canRollBack && button("Roll back…", () => rollBack(job)),
  ];
  const status = element("span", { id: "job-status", role: "status" }, statusBadge(job));
  return [
    element(
      "div.heading",
      {},
      element(
        "div",
        {},
        element("div.title", {}, element("h2", {}, title), status),
        element("p.quiet", {}, facts(job)),
      ),
      element("div.actions", {}, buttons),
    ),
    job.waiting_for &&
      element("p.note", { id: "job-wait" }, "Waiting for ", withJobLink(job.waiting_for), "."),
    job.rolled_back && element("p.note", {}, undone(job.rolled_back)),
    isAtWork(job) && job.status !== "pending" && progress(job),
  ];
}

function withJobLink(text) {
  const link = (job) => element("a", { href: href({ job }) }, job.slice(0, 8));
  return text.split(JOB_ID).map((piece, at) => (at % 2 ? link(piece) : piece));
}

function undone({ job_id: id, restored, removed }) {
  const done = `${plural(restored, "document")} restored, and ${count(removed)} removed.`;
  return ["The index went back to how it was before ", withJobLink(`job ${id}`), `: ${done}`];
}

function facts(job) {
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
