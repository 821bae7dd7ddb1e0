// What is wrong with a job, and what to do about it.

import { act, confirmChanges, goPastLimit, retryFailed, runNow, showCreated } from "./actions.js";
import { href } from "./address.js";
import { call, isAtWork, jobPath } from "./api.js";
import { editConfig, lacksSecrets } from "./configs.js";
import { element } from "./dom.js";
import { badge, button, card, link, listItem, quiet, rows } from "./elements.js";
import { count, plural, sentence } from "./format.js";
import { brokenLinks } from "./links.js";
import { hasManyFailures, placeholder, rowLimit, urlLink } from "./parts.js";
import { remote } from "./remote.js";

const ROWS_A_PAGE = 15;
// The server's messages are also the command's. Here a button stands for the flag.
const FORCE_ADVICE = /\.? If the site really changed that much, run again with --force/;
const MAY_BE_HTTP = /^no start URL could be fetched: .*(try http:|connection refused)/i;
/** By the status's count of such pages: what happened to them, and how their reasons start. */
const INCOMPLETE = {
  pages_partial: ["indexed in part", "indexed without"],
  pages_cut: ["cut heavily", "kept only"],
};

const buttonTo = (text, parts) => link(text, href(parts), "a.button");

export function attentionCard(job, site, { isOverview = false } = {}) {
  const unstarted = site.saved_configs.filter((saved) => isOverview && saved.last_error);
  const items = [
    ...unstarted.map((saved) =>
      item("bad", "The scheduled run could not start", saved.last_error, editButton(site)),
    ),
    job?.warning && item("bad", "The results are split", job.warning),
    ...(job && !isAtWork(job) ? itemsOf(job, site, isOverview) : []),
    (isOverview || job.job_id === site.checked?.job_id) && brokenLinksItem(site),
  ].filter(Boolean);
  return items.length > 0 && card("attention", "Needs attention", null, rows(items));
}

const editButton = (site) => button("Edit the config", () => editConfig(site));

/** Only a site's last job can be reopened, and only a refresh can be repeated at any time. */
const isOpenToAction = (job, site) =>
  job.kind === "refresh" || (job.kind === "crawl" && job.job_id === site.last_job.job_id);

function* itemsOf(job, site, isOverview) {
  const id = job.job_id;
  const canAct = isOpenToAction(job, site) && job.status !== "cancelled";
  const error = job.error_message?.replace(FORCE_ADVICE, "");
  const isWaiting = job.pages_unconfirmed && job.has_details;
  const hasFailedAtStart = job.status === "failed" && error?.startsWith("no start URL");
  if (isWaiting) {
    if (isOverview)
      yield item("warn", ...unconfirmedWords(job), buttonTo("Review the pages", { job: id }));
  } else if (job.status === "failed") {
    const isHttp = MAY_BE_HTTP.test(error) && job.start_urls[0].startsWith("https:");
    const next = isHttp
      ? button("Try http://", () => tryHttp(site))
      : job.kind === "crawl" && button("Run again", () => runNow(site));
    yield item("bad", "The job failed", error, canAct && next);
  }
  if (job.errors && !hasFailedAtStart && !isWaiting) {
    yield item(
      hasManyFailures(job) ? "warn" : "",
      `${plural(job.errors, "page")} failed`,
      "Broken links count too. After an error or a timeout, a page keeps its last good version.",
      job.has_details && buttonTo("See why", { job: id, tab: "failed" }),
      canAct && button("Retry them", () => retryFailed(job)),
    );
  }
  if (job.capped) {
    const title = job.queued
      ? `Stopped at max_pages, with ${plural(job.queued, "URL")} left`
      : "A limit left pages out";
    const next = canAct && job.queued && button("Continue", () => goPastLimit(job));
    yield item("", title, "No page is removed from the index after such a crawl.", next);
  }
  if (job.empty_shells && 2 * job.empty_shells >= job.pages_crawled && !job.pages_rendered) {
    const text = 'They had scripts and next to no text. "crawler_type": "auto" renders such pages.';
    const share = `${count(job.empty_shells)} of ${plural(job.pages_crawled, "page")}`;
    yield item("warn", `A browser is needed for ${share}`, text, editButton(site));
  }
  for (const [field, [what, filter]] of Object.entries(INCOMPLETE)) {
    const see = job.has_details && buttonTo("See which", { job: id, filter });
    if (job[field]) yield item("", `${plural(job[field], "page")} ${what}`, null, see);
  }
  for (const notice of job.notices ?? []) {
    if (!/^Held back|--force/.test(notice)) yield item("", null, notice);
  }
}

function brokenLinksItem({ checked: job, site_id: site }) {
  // Until the pages that are held are confirmed, they may be an outage.
  if (!job || job.pages_unconfirmed) return null;
  const total = brokenLinks(job, "count", { limit: 1, linked_from_limit: 1 }).data?.total;
  const text = "Pages of the site link to pages that are not there.";
  const see = buttonTo("See where", { site, tab: "links" });
  return total && item("", plural(total, "broken link"), text, see);
}

function item(tone, title, text, ...buttons) {
  const words = [title && element("h3", {}, title), text && quiet(sentence(text))];
  return listItem(
    title,
    element("span.dot", { "data-tone": tone }),
    element("div", {}, words),
    element("div.actions", {}, buttons),
  );
}

function tryHttp(site) {
  const urls = site.config.start_urls.map((url) => url.replace(/^https:/, "http:"));
  const config = { ...site.config, start_urls: urls };
  if (site.saved_configs.length || lacksSecrets(config)) editConfig(site, config);
  else act(async () => showCreated(await call("POST", "crawl", { body: config })));
}

const unconfirmedWords = (job) => [
  `${plural(job.pages_unconfirmed, "change")} held for review`,
  job.error_message?.replace(FORCE_ADVICE, "") ??
    "These pages now look like an error or a sign-in page, so the index keeps what they had.",
];

/** The pages that the removal guard kept, and those held back as an outage. */
export function unconfirmedCard(job, site) {
  if (!job.pages_unconfirmed || !job.has_details) return null;
  const { limit, more } = rowLimit(ROWS_A_PAGE, "held");
  const request = { query: { limit }, version: job.completed_at };
  const entry = remote(`unconfirmed ${job.job_id}`, jobPath(job.job_id, "/unconfirmed"), request);
  const items = entry.data?.pages.map(({ url, change, reason }) =>
    listItem(
      url,
      urlLink(url, job),
      element("span.quiet", {}, sentence(reason)),
      change === "remove" ? badge("Would be removed", "bad") : badge("Would be replaced", "warn"),
    ),
  );
  const [title, text] = unconfirmedWords(job);
  const buttons = [
    button("Check them again", () => retryFailed(job)),
    button("Confirm…", () => confirmChanges(job), "button.primary"),
  ];
  return card(
    "unconfirmed",
    title,
    isOpenToAction(job, site) && element("div.actions", {}, buttons),
    quiet(sentence(text)),
    items ? rows(items) : placeholder(entry),
    entry.data?.next && more,
  );
}
