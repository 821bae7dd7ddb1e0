// Pages a second, from the job's events, so that it shows the time before the tab opened too.

import { events, isAtWork } from "./api.js";
import { byId, setText, showingErrors } from "./dom.js";
import { count, duration } from "./format.js";
import { latestOnly, sleep } from "./timing.js";

const [WIDTH, HEIGHT, MAX_POINTS] = [600, 100, 90];
const RETRY_MS = 2000;
const LAG_SECONDS = 2;
const nextSignal = latestOnly();
let job = null;
let pagesBySecond = new Map();

export function showChart(latest) {
  // Until a pending job begins, `started_at` is when it was queued.
  const isAnother = latest.job_id !== job?.job_id || latest.started_at !== job.started_at;
  job = latest;
  if (isAnother) follow(nextSignal());
  draw();
}

async function follow(signal) {
  const began = Date.parse(job.started_at);
  let [after, isComplete] = [0, false];
  pagesBySecond = new Map();
  while (!signal.aborted && !isComplete) {
    await showingErrors(byId("chart-error"), async () => {
      // A stream also ends when the server stops, so only one opened after the job's end is whole.
      const hasEnded = !isAtWork(job);
      for await (const batch of events(job.job_id, after, signal)) {
        signal.throwIfAborted();
        setText(byId("chart-error"));
        for (const { id, event } of batch) {
          after = id;
          if (event.type !== "page_crawled") continue;
          const second = Math.max(Math.floor((event.timestamp - began) / 1000), 0);
          pagesBySecond.set(second, (pagesBySecond.get(second) ?? 0) + 1);
        }
        draw();
      }
      isComplete = hasEnded;
    });
    await sleep(RETRY_MS);
  }
}

function draw() {
  // A long job has dropped its oldest events.
  const [first = 0] = pagesBySecond.keys();
  const from = first > 60 ? first : 0;
  // Workers write events in batches, so the latest seconds would look like a drop.
  const to = Math.max(job.duration_seconds + (isAtWork(job) ? -LAG_SECONDS : 1), from + 2);
  const rates = ratesBetween(from, to);
  const peak = Math.max(...rates);
  const points = rates.map((rate, at) => {
    const y = HEIGHT - 1 - ((HEIGHT - 2) * rate) / (peak || 1);
    return `${(WIDTH * at) / (rates.length - 1)} ${y}`;
  });
  const line = `M${points.join("L")}`;
  byId("chart-line").setAttribute("d", line);
  byId("chart-area").setAttribute("d", `${line}V${HEIGHT}H0Z`);
  const summary = `peak ${count(peak)}, mean ${count(job.crawl_rate)}`;
  byId("chart").ariaLabel = `Pages a second: ${summary}`;
  setText(byId("chart-peak"), summary);
  setText(byId("chart-from"), duration(from));
  setText(byId("chart-to"), duration(to));
}

function ratesBetween(from, to) {
  const step = Math.ceil((to - from) / MAX_POINTS);
  const pages = new Array(Math.ceil((to - from) / step)).fill(0);
  for (const [second, number] of pagesBySecond) {
    if (second >= from && second < to) pages[Math.floor((second - from) / step)] += number;
  }
  return pages.map((number, at) => number / Math.min(step, to - from - at * step));
}
