// One job's progress, and the buttons that control it.

import { call, isAtWork, jobPath } from "./api.js";
import { byId, element, setText, showingErrors } from "./dom.js";
import { count, duration, jobName, moment, size } from "./format.js";

const COUNTS = {
  Crawled: (job) => count(job.pages_crawled),
  Indexed: ({ pages }) => count(pages.new + pages.changed + pages.unchanged),
  Queued: (job) => count(job.queued + job.in_flight),
  Skipped: ({ pages }) => count(pages.skipped + pages.duplicate + pages.redirected),
  Failed: (job) => count(job.errors),
  Downloaded: (job) => size(job.bytes_downloaded),
};
const cells = Object.entries(COUNTS).map(([name, valueOf]) => {
  const cell = element("dd");
  byId("job-counts").append(element("div", {}, element("dt", { className: "label" }, name), cell));
  return { cell, valueOf };
});
const pause = byId("job-pause");
const cancel = byId("job-cancel");
let shown = null;

export function showJob(job) {
  if (job.job_id !== shown?.job_id) setText(byId("steer-error"));
  shown = job;
  setText(byId("job-title"), jobName(job));
  setText(byId("job-facts"), facts(job));
  setText(byId("job-status"), (byId("job-status").dataset.status = job.status));
  setText(byId("job-error"), job.error_message);
  const capped = job.capped && "A limit left pages out, so none was removed from the index.";
  setText(byId("job-warning"), [job.warning, capped].filter(Boolean).join("\n"));
  for (const { cell, valueOf } of cells) setText(cell, valueOf(job));
  Object.assign(byId("job-progress"), { value: shareDone(job), hidden: !isAtWork(job) });
  setText(pause, job.status === "paused" ? "Resume" : "Pause");
  pause.hidden = !["running", "paused"].includes(job.status);
  cancel.hidden = !isAtWork(job);
}

/** `onChange` is called when a button has changed the job. */
export function enableSteering(onChange) {
  async function steer(method, rest) {
    await showingErrors(byId("steer-error"), () => call(method, jobPath(shown.job_id, rest)));
    onChange();
  }
  pause.addEventListener("click", () => {
    steer("POST", shown.status === "paused" ? "/resume" : "/pause");
  });
  cancel.addEventListener("click", () => {
    if (confirm("Cancel this job? Its queue is dropped, and its pages stay.")) steer("DELETE");
  });
}

function shareDone(job) {
  const found = job.pages_crawled + job.queued + job.in_flight;
  return job.pages_crawled / (Math.min(found, job.max_pages ?? found) || 1);
}

function facts(job) {
  const left = job.eta_seconds ? `, about ${duration(job.eta_seconds)} left` : "";
  const time = duration(job.duration_seconds) + left;
  return [`Index ${job.index_uid}`, moment(job.started_at), time].join(" · ");
}
