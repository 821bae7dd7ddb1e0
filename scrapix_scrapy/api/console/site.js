// A site: its heading and tabs, and its overview.

import { noticeView, runNow } from "./actions.js";
import { href } from "./address.js";
import { isAtWork, jobPath } from "./api.js";
import { attentionCard } from "./attention.js";
import { editConfig, editSchedule, scheduleName } from "./configs.js";
import { element, outsideLink } from "./dom.js";
import { button, card, definitions, empty, link, plainCard, quiet, rows, tabs } from "./elements.js";
import { count, duration, fromNow, jobName, moment, readable, siteName } from "./format.js";
import { inspectView } from "./inspect.js";
import { jobView, latestJobCard } from "./job.js";
import { linksView } from "./links.js";
import { placeholder, rowLimit } from "./parts.js";
import { polled, serverTrouble } from "./remote.js";
import { searchView } from "./search.js";
import { jobRow, ownership } from "./sites.js";

const JOBS_A_PAGE = 10;
const TABS = new Map([
  ["", ["Overview", overview]],
  ["search", ["Search", searchView]],
  ["inspect", ["Inspect", inspectView]],
  ["links", ["Broken links", linksView]],
]);
const notYet = () => plainCard("", empty("This site has not been crawled yet."));
const toSites = () => link("Sites", "#", "a.back");

/** `job` names the index that an open page is read from. */
export function siteView(at) {
  const opened = at.job && polled(jobPath(at.job, "/status"));
  if (opened && !opened.data) return { titles: ["Job"], content: [toSites(), placeholder(opened)] };
  const { site, missing } = readSite(opened?.data.site_id ?? at.site);
  if (!site) return { titles: ["Site"], content: [toSites(), placeholder(missing)] };

  const job = opened?.data;
  const current = !job && TABS.has(at.tab) ? at.tab : "";
  const [title, view] = TABS.get(current);
  const choices = [...TABS].map(([tab, [name]]) => [name, tab]);
  const nav = tabs("Site", choices, current, (tab) => href({ site: site.site_id, tab }));
  const content = [
    element("header.site", {}, heading(site), nav),
    noticeView(`${(job ?? site.last_job)?.status} ${Boolean(serverTrouble())}`),
    job ? jobView(job, site, at) : current && !site.crawl ? notYet() : view(site, at),
  ];
  const titles = [
    !job && (at.q || at.url),
    job ? jobName(job) : current && title,
    siteName(site.config),
  ];
  return { titles, content, job: job ?? site.crawl };
}

/** `crawl` is its latest, `checked` the latest that tried its links. `version` follows its jobs. */
function readSite(id) {
  const entry = polled(`sites/${encodeURIComponent(id)}`);
  const jobs = polled("jobs", { site_id: id, limit: rowLimit(JOBS_A_PAGE, "jobs").limit + 1 });
  if (!entry.data || !jobs.data) return { missing: entry.data ? jobs : entry };
  const [history, last] = [jobs.data, entry.data.last_job];
  const crawl = [last, ...history].find((job) => job?.kind === "crawl") ?? last;
  const version = JSON.stringify(history.map((it) => [it.status, it.documents_sent, it.pages]));
  const checked = [crawl, ...history].find(hasCheckedLinks);
  return { site: { ...entry.data, history, crawl, checked, version, undoneBy: undoneBy(history) } };
}

/** A crawl that was cancelled, or could not start, would say that no link is broken. */
const hasCheckedLinks = (job) =>
  job?.kind === "crawl" &&
  job.has_details &&
  job.pages_crawled &&
  ["completed", "failed"].includes(job.status);

/** By a job's id, the rollback that has undone it, unless that was undone in turn. */
function undoneBy(history) {
  const found = new Map();
  let rollback = null;
  for (const job of history) {
    if (!rollback) rollback = job.rolled_back && job;
    else found.set(job.job_id, rollback);
    if (rollback?.rolled_back.job_id === job.job_id) rollback = null;
  }
  return found;
}

function heading(site) {
  const canRun = site.saved_configs.length || site.crawl.kind === "crawl";
  const isBusy = site.last_job && isAtWork(site.last_job);
  const buttons = [
    button("Config", () => editConfig(site)),
    element("button.primary", { onclick: () => runNow(site), disabled: isBusy }, "Run now"),
  ];
  return element(
    "div.heading",
    {},
    element("div", {}, toSites(), element("h1", { dir: "ltr" }, siteName(site.config))),
    canRun && element("div.actions", {}, buttons),
  );
}

function overview(site) {
  const job = site.last_job;
  const main = [
    attentionCard(job, site, { isOverview: true }),
    job ? latestJobCard(job, site) : notYet(),
    job && historyCard(site),
  ];
  return element(
    "div.split",
    {},
    element("div.stack", {}, main),
    element("div.stack", {}, scheduleCard(site), detailsCard(site)),
  );
}

function historyCard({ history, undoneBy }) {
  const { limit, more } = rowLimit(JOBS_A_PAGE, "jobs");
  const items = history.slice(0, limit).map((job) => {
    const detail = undoneBy.has(job.job_id) ? "rolled back" : duration(job.duration_seconds);
    return jobRow(job, `${moment(job.started_at)} · ${detail}`);
  });
  return card("history", "History", null, rows(items, ".jobs"), history[limit] && more);
}

function scheduleCard(site) {
  const configs = site.saved_configs.length ? site.saved_configs : [null];
  const parts = configs.map((saved) => {
    const cron = saved?.cron_enabled && saved.cron_expression;
    const next = cron && `Next ${fromNow(saved.next_run_at)}`;
    const isDue = cron && Date.parse(saved.next_run_at) < Date.now();
    return element(
      "div.schedule",
      {},
      configs[1] && element("p.quiet", { dir: "auto" }, saved.name),
      element("p.name", {}, cron ? scheduleName(cron) || element("code", {}, cron) : "No schedule"),
      quiet(isDue ? "Due now" : next || "It is crawled only when you ask."),
      cron && quiet(moment(saved.next_run_at)),
      button(cron ? "Change the schedule" : "Set a schedule", () => editSchedule(site, saved)),
    );
  });
  return card("schedule", "Schedule", null, parts);
}

function detailsCard(site) {
  const { start_urls: urls, max_pages: maxPages } = site.config;
  const starts = urls
    .slice(0, 3)
    .map((url) => element("p", { dir: "ltr" }, outsideLink(url, readable(url))));
  const values = {
    "Starts at": [starts, urls[3] && `and ${count(urls.length - 3)} more`],
    "Writes to": ownership(site),
    "Max pages": maxPages && count(maxPages),
    "Saved as": site.saved_configs.map((it) => it.name).join(", "),
  };
  return card("details", "Details", null, definitions(values));
}
