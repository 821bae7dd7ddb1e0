// What the buttons do. Each action is given its job, and never looks up the one that is shown.

import { address, go, href } from "./address.js";
import { call, jobPath } from "./api.js";
import { byId, element, onSubmit, setText } from "./dom.js";
import { button } from "./elements.js";
import { capitalised, jobName, moment, plural, siteName } from "./format.js";
import { pollNow, redraw } from "./remote.js";

let notice = null;
let confirmed = null;
let isActing = false;

/** The warnings or the error of the last action, until `state`, or the page, is another. */
export function noticeView(state) {
  if (notice?.page !== page()) notice = null;
  if (notice?.isError && (notice.state ??= state) !== state) notice = null;
  if (!notice) return null;
  const dismiss = button("Dismiss", () => tell(), "button.link");
  const kind = notice.isError ? "div.error.notice" : "div.warning.notice";
  return element(kind, { role: "alert" }, element("p", {}, notice.text), dismiss);
}

const page = () => href({ site: address().site, job: address().job });

function tell(text, isError) {
  notice = text ? { text: capitalised(text), isError, page: page() } : null;
  redraw();
}

/** Opens what a request has made: a job, or a saved config's site. */
export function showCreated({ job_id: job, site_id: site, warnings }) {
  go(href(job ? { job } : { site }));
  tell(warnings?.join("\n"));
  pollNow();
}

/** For an action that needs no confirmation. */
export async function act(work) {
  if (isActing) return;
  const from = page();
  isActing = true;
  document.body.classList.add("acting");
  tell();
  await work().catch((error) => from === page() && tell(error.message, true));
  isActing = false;
  document.body.classList.remove("acting");
  pollNow();
}

function ask(job, verb, consequence, work) {
  byId("confirm-form").reset();
  setText(byId("confirm-title"), `${verb}?`);
  const names = [jobName(job), siteName(job), moment(job.started_at)];
  setText(byId("confirm-job"), names.join(" · "));
  setText(byId("confirm-text"), consequence);
  setText(byId("confirm-yes"), verb);
  confirmed = work;
  byId("confirm-dialog").showModal();
}

onSubmit(byId("confirm-form"), () => confirmed().finally(pollNow));

const post = (job, rest, query) => call("POST", jobPath(job.job_id, rest), { query });

const rerun = async (job, query) => showCreated(await post(job, "/rerun", query));

const itsPages = (job) => (job.only ?? []).map((url) => ["only", url]);

const retrying = (job) => (job.only ? itsPages(job) : [["retry_failed", true]]);

export const pause = (job) => act(() => post(job, "/pause"));

export const resume = (job) => act(() => post(job, "/resume"));

export const retryFailed = (job) => act(() => rerun(job, retrying(job)));

export const goPastLimit = (job) => act(() => rerun(job, { resume: true }));

export function runNow({ saved_configs: [saved], crawl }) {
  if (!saved) return act(() => rerun(crawl));
  return act(async () => showCreated(await call("POST", `configs/${saved.id}/trigger`)));
}

export function cancel(job) {
  const consequence = "Its queue is dropped. The pages that it has written stay in the index.";
  ask(job, "Cancel the job", consequence, () => call("DELETE", jobPath(job.job_id)));
}

export function rollBack(job) {
  const consequence =
    "The index goes back to how it was before this job. The site's later jobs are undone too. " +
    "You can roll the rollback back.";
  ask(job, "Roll back", consequence, async () => showCreated(await post(job, "/rollback")));
}

export function confirmChanges(job) {
  const consequence =
    "The job fetches its failed pages once more. Those that are still gone leave the index, and " +
    "those that were held back are indexed as they are now.";
  const verb = `Confirm ${plural(job.pages_unconfirmed, "change")}`;
  ask(job, verb, consequence, () => rerun(job, [...retrying(job), ["force", true]]));
}
