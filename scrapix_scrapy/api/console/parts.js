// Pieces that several views have.

import { address, go, here, href } from "./address.js";
import { isAtWork } from "./api.js";
import { element, outsideLink } from "./dom.js";
import { badge, button, empty, link } from "./elements.js";
import { capitalised, count, jobName, sentence, shortUrl } from "./format.js";

const MANY_FAILURES = 0.1;
const TYPING_MS = 150;
const MAX_ROWS = 1000;
export const OUTCOMES = {
  new: { name: "Added", tone: "good" },
  changed: { name: "Changed", tone: "accent" },
  removed: { name: "Removed", tone: "bad" },
  unchanged: { name: "Unchanged" },
  failed: { name: "Failed", tone: "warn" },
  skipped: { name: "Skipped" },
};
const STATUS_TONES = { running: "accent", paused: "warn", completed: "good", failed: "bad" };

export const jobLink = (job, kind) => link(jobName(job), href({ job: job.job_id }), kind);

export const idLink = (job) => link(job.slice(0, 8), href({ job }));

export const errorOf = ({ error }) =>
  error && element("p.error", { role: "alert" }, sentence(error.message));

/** What stands for data that has not come. */
export const placeholder = (entry) => errorOf(entry) || element("p.empty.loading", {}, "Loading…");

export const urlText = (url, job) => element("bdi", { dir: "ltr" }, shortUrl(url, job));

export const urlLink = (url, job) => outsideLink(url, urlText(url, job));

export const outcomeBadge = (outcome) =>
  badge(OUTCOMES[outcome]?.name ?? capitalised(outcome), OUTCOMES[outcome]?.tone);

export function hasManyFailures({ errors, pages }) {
  return (
    errors > 0 && errors >= MANY_FAILURES * (errors + pages.new + pages.changed + pages.unchanged)
  );
}

export function statusBadge(job) {
  if (job.pages_unconfirmed && job.has_details) return badge("Changes held", "warn");
  if (job.status === "completed" && hasManyFailures(job)) return badge("Many failures", "warn");
  if (job.status === "running" && job.waiting_for) return badge("Starting", "accent");
  return badge(capitalised(job.status), STATUS_TONES[job.status]);
}

/** What a job did, in a few words. Each count is a link to its pages. */
export function changes(job) {
  if (job.rolled_back) {
    const { restored, removed } = job.rolled_back;
    return element("span.quiet", {}, `${count(restored)} restored, ${count(removed)} removed`);
  }
  const counts = ["new", "changed", "removed", "failed"].filter((outcome) => job.pages[outcome]);
  if (!counts.length) return !isAtWork(job) && element("span.quiet", {}, "No changes");
  const shown = counts.map((outcome) => {
    const { name, tone } = OUTCOMES[outcome];
    const text = `${count(job.pages[outcome])} ${name.toLowerCase()}`;
    return element("a", { href: href({ job: job.job_id, tab: outcome }), "data-tone": tone }, text);
  });
  return element("span.changes", {}, shown);
}

/** How many rows of a list to ask for. It is in the address under `name`. */
export function rowLimit(step, name = "rows") {
  const limit = Math.min(Math.max(parseInt(address()[name]) || step, step), MAX_ROWS);
  const showMore = () => go(here({ [name]: 2 * limit }), { replaces: true });
  const more =
    limit < MAX_ROWS
      ? button("Show more", showMore, "button.more")
      : empty(`Only the first ${count(MAX_ROWS)} are shown.`);
  return { limit, more };
}

/** A field that keeps its text in the address under `name`. `onEnter` is called after that. */
export function searchField(name, label, onEnter) {
  function store(field) {
    if (!field.isConnected || field.value === (address()[name] ?? "")) return;
    // Back leaves the search, rather than going through it letter by letter.
    go(here({ [name]: field.value, rows: null }), { replaces: name in address() });
    const form = field.closest("section");
    if (form.getBoundingClientRect().top < 0) form.scrollIntoView();
  }
  function oninput({ target }) {
    clearTimeout(target.timer);
    target.timer = setTimeout(store, TYPING_MS, target);
  }
  function onsubmit(event) {
    event.preventDefault();
    store(event.target.elements[0]);
    onEnter?.();
  }
  const text = { "aria-label": label, placeholder: label, value: address()[name], dir: "auto" };
  const field = element("input", { type: "search", autocomplete: "off", oninput, ...text });
  return element("form.search", { role: "search", onsubmit }, field);
}
