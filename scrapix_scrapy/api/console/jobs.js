// The list of jobs. Rows are updated in place, so that they keep the keyboard's focus.

import { byId, element, setText } from "./dom.js";
import { count, jobName, plural } from "./format.js";

const list = byId("jobs");
let rows = new Map();

export function showJobs(jobs, chosenId) {
  const before = rows;
  rows = new Map(jobs.map((job) => [job.job_id, before.get(job.job_id) ?? newRow(job)]));
  for (const [id, row] of before) if (!rows.has(id)) row.item.remove();
  jobs.forEach((job, position) => {
    const { item, link, badge, counts } = rows.get(job.job_id);
    if (list.children[position] !== item) list.insertBefore(item, list.children[position] ?? null);
    link.ariaCurrent = job.job_id === chosenId ? "true" : null;
    setText(badge, (badge.dataset.status = job.status));
    const failed = job.errors ? `, ${count(job.errors)} failed` : "";
    setText(counts, plural(job.pages_crawled, "page") + failed);
  });
}

function newRow(job) {
  const name = element("strong", { title: job.start_urls[0] }, jobName(job));
  const badge = element("span", { className: "badge" });
  const counts = element("span", { className: "quiet" });
  const href = `#${new URLSearchParams({ job: job.job_id })}`;
  const link = element("a", { href }, name, badge, counts);
  return { item: element("li", {}, link), link, badge, counts };
}
