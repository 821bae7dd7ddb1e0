// What the views read from the server. An answer or an error lasts only while a view asks for it,
// so none can show on another page.

import { call, isAtWork } from "./api.js";
import { currentKey } from "./key.js";

const [BUSY_MS, IDLE_MS, SLOW_MS, GIVE_UP_MS] = [1000, 3000, 5000, 30_000];
const entries = new Map();
let asked = new Set();

export const redraw = () => dispatchEvent(new Event("redraw"));

/** Calls `draw`, then drops all that it did not ask for. */
export function drawing(draw) {
  asked = new Set();
  draw();
  for (const key of entries.keys()) if (!asked.has(key)) forget(key);
}

/** An object that lasts while each drawing asks for it. Its `stop` is aborted after that. */
export function kept(key) {
  asked.add(key);
  if (!entries.has(key)) entries.set(key, { stop: new AbortController() });
  return entries.get(key);
}

export function forget(key) {
  entries.get(key)?.stop.abort();
  entries.delete(key);
}

/**
 * `{data, error, isLoading}` of a request. It is sent again when it or `version` changes, and the
 * last data stays meanwhile.
 */
export function remote(key, path, { version, ...options } = {}) {
  const entry = kept(key);
  const request = JSON.stringify([path, options]);
  const isStale = version !== entry.version || entry.error?.isTransient;
  if (request !== entry.request) {
    const isOther = entry.request !== null;
    if (isOther) entry.error = null;
    Object.assign(entry, { request, version });
    load(entry, path, options, isOther);
  } else if (isStale && !entry.isLoading && Date.now() >= entry.restUntil) {
    entry.version = version;
    load(entry, path, options, false);
  }
  return entry;
}

/** Like `remote`, for sites and jobs: they are read again every few seconds. */
export function polled(path, query = {}) {
  const key = path + (query.site_id ?? "");
  const entry = Object.assign(kept(key), { isPolled: true });
  const isBusy = [entry.data ?? []].flat().some((each) => isAtWork(each.last_job ?? each));
  const version = Math.floor(Date.now() / (isBusy ? BUSY_MS : IDLE_MS));
  return remote(key, path, { query, version });
}

/** After a change, which answers that are on their way may not show. */
export function pollNow() {
  for (const entry of entries.values()) if (entry.isPolled) entry.request = null;
  redraw();
}

/** Why what is shown may be out of date, or nothing. */
export function serverTrouble() {
  for (const { isPolled, isLoading, sentAt, error, data } of entries.values()) {
    if (!isPolled) continue;
    if (error && (error.isTransient || data)) return error.message;
    if (isLoading && Date.now() - sentAt > SLOW_MS) return "The server is not answering";
  }
}

async function load(entry, path, { query, body }, isOther) {
  entry.stop.abort();
  const { signal } = (entry.stop = new AbortController());
  Object.assign(entry, { isLoading: true, sentAt: Infinity });
  await currentKey();
  const sentAt = (entry.sentAt = Date.now());
  const limits = entry.isPolled ? [AbortSignal.timeout(GIVE_UP_MS)] : [];
  const options = { query, body, signal: AbortSignal.any([signal, ...limits]) };
  const result = await call(body ? "POST" : "GET", path, options).then(
    (data) => ({ data, error: null }),
    (error) => (isOther ? { data: null, error } : { error }),
  );
  if (signal.aborted) return;
  // Some answers take the server a read of all of a job's URLs, so a slow one is asked less often.
  const rest = entry.isPolled ? 0 : Math.min(5 * (Date.now() - sentAt), GIVE_UP_MS);
  const restUntil = Date.now() + Math.max(rest, result.error ? BUSY_MS : 0);
  Object.assign(entry, result, { isLoading: false, restUntil });
  redraw();
}
