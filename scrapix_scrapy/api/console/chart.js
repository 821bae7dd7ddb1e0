// Pages a second, from the job's events, so that it shows the time before the tab opened too.

import { events, isAtWork } from "./api.js";
import { element } from "./dom.js";
import { count, duration } from "./format.js";
import { errorOf } from "./parts.js";
import { kept } from "./remote.js";

const [WIDTH, HEIGHT, MAX_POINTS] = [600, 100, 90];
const PAGES_A_POINT = 4;
const RETRY_MS = 2000;
const LAG_SECONDS = 2;

export function chart(job) {
  // Until a pending job begins, `started_at` is when it was queued.
  const state = Object.assign(kept(`chart ${job.job_id} ${job.started_at}`), { job });
  if (!state.pagesBySecond) follow(state);
  // A long job has dropped its oldest events.
  const [first = 0] = state.pagesBySecond.keys();
  const from = first > 60 ? first : 0;
  // Workers write events in batches, so the latest seconds would look like a drop.
  const to = Math.max(job.duration_seconds + (isAtWork(job) ? -LAG_SECONDS : 1), from + 2);
  const rates = ratesBetween(state.pagesBySecond, from, to, job.crawl_rate);
  const peak = Math.max(...rates);
  const points = rates.map((rate, at) => {
    const y = HEIGHT - 1 - ((HEIGHT - 2) * rate) / (peak || 1);
    return `${(WIDTH * at) / (rates.length - 1)} ${y}`;
  });
  const line = `M${points.join("L")}`;
  const summary = `Pages a second: peak ${count(peak)}, mean ${count(job.crawl_rate)}`;
  const picture = element(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": summary,
    },
    element("path.area", { d: `${line}V${HEIGHT}H0Z` }),
    element("path.line", { d: line }),
  );
  const axis = [duration(from), summary, duration(to)].map((text) => element("span", {}, text));
  const caption = element("figcaption.quiet", { "aria-hidden": "true" }, axis);
  return element("figure.chart", {}, picture, caption, !state.error?.isTransient && errorOf(state));
}

async function follow(state) {
  const [{ signal }, began] = [state.stop, Date.parse(state.job.started_at)];
  const pagesBySecond = (state.pagesBySecond = new Map());
  let [after, wholeAt] = [0, null];
  while (!signal.aborted) {
    // A stream also ends when the server stops, so only one opened after the job's end is whole.
    const endedAt = state.job.completed_at;
    try {
      const batches = wholeAt === endedAt ? [] : events(state.job.job_id, after, signal);
      for await (const batch of batches) {
        for (const { id, event } of batch) {
          after = id;
          if (event.type !== "page_crawled") continue;
          const second = Math.max(Math.floor((event.timestamp - began) / 1000), 0);
          pagesBySecond.set(second, (pagesBySecond.get(second) ?? 0) + 1);
        }
        state.error = null;
      }
      [wholeAt, state.error] = [endedAt ?? null, null];
    } catch (error) {
      // A stream that breaks is a TypeError, and the page says already that the server is away.
      state.error = error instanceof TypeError ? null : error;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function ratesBetween(pagesBySecond, from, to, mean) {
  // A point of a slow crawl covers a few pages, or the line would jump between none and one.
  const points = Math.min(Math.max((mean * (to - from)) / PAGES_A_POINT, 2), MAX_POINTS);
  const step = Math.ceil((to - from) / points);
  const pages = new Array(Math.ceil((to - from) / step)).fill(0);
  for (const [second, number] of pagesBySecond) {
    if (second >= from && second < to) pages[Math.floor((second - from) / step)] += number;
  }
  return pages.map((number, at) => number / Math.min(step, to - from - at * step));
}
