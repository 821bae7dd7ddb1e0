// Keeps the panels in step with the server, and with the job that the address names.

import { call, isAtWork, jobPath } from "./api.js";
import { showChart } from "./chart.js";
import { byId, showingErrors } from "./dom.js";
import { enableSteering, showJob } from "./job.js";
import { showJobs } from "./jobs.js";
import { adoptKeyFromLink } from "./key.js";
import { showReport } from "./report.js";
import { showSearch } from "./search.js";
import "./start.js";
import { latestOnly } from "./timing.js";

const [BUSY_MS, IDLE_MS] = [1000, 3000];
const [JOBS_A_PAGE, MAX_JOBS] = [25, 1000];
const nextSignal = latestOnly();
let limit = JOBS_A_PAGE;
let timer;

async function refresh() {
  clearTimeout(timer);
  const signal = nextSignal();
  let pause = IDLE_MS;
  await showingErrors(byId("server-error"), async () => {
    const jobs = await call("GET", "jobs", { query: { limit }, signal });
    if (jobs.some(isAtWork)) pause = BUSY_MS;
    const id = chosenId(jobs);
    showJobs(jobs, id);
    byId("jobs-more").hidden = jobs.length < limit || limit >= MAX_JOBS;
    byId("welcome").hidden = Boolean(id);
    let job = jobs.find((each) => each.job_id === id);
    try {
      if (id) job ??= await call("GET", jobPath(id, "/status"), { signal });
    } finally {
      if (!signal.aborted) byId("job").hidden = !job;
    }
    if (job) for (const show of [showJob, showChart, showSearch, showReport]) show(job);
  });
  if (!signal.aborted && !document.hidden) timer = setTimeout(refresh, pause);
}

function chosenId(jobs) {
  const named = new URLSearchParams(location.hash.slice(1)).get("job");
  if (named || !jobs.length) return named;
  // Named in the address, it stays in view when someone else starts a job.
  history.replaceState(null, "", `#${new URLSearchParams({ job: jobs[0].job_id })}`);
  return jobs[0].job_id;
}

function followAddress() {
  adoptKeyFromLink();
  refresh();
}

byId("jobs-more").addEventListener("click", () => {
  limit = Math.min(2 * limit, MAX_JOBS);
  refresh();
});
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", followAddress);
enableSteering(refresh);
followAddress();
