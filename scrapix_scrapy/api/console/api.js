// Calls to the server. Paths are relative, so a proxy may put it under a prefix.

import { currentKey, refuseKey } from "./key.js";

export const jobPath = (id, rest = "") => `job/${encodeURIComponent(id)}${rest}`;

export const isAtWork = (job) => ["pending", "running", "paused"].includes(job.status);

export async function call(method, path, options) {
  return (await send(method, path, options)).json().catch(noAnswer);
}

/** Yields a job's events in batches of `{id, event}`, and returns when the stream ends. */
export async function* events(id, after, signal) {
  const reply = await send("GET", jobPath(id, "/events"), { query: { after }, signal });
  if (reply.status === 204) return;
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done;) {
    const messages = (rest + read.value).split("\n\n");
    rest = messages.pop();
    yield messages
      .map((message) => /^id: (\d+)\ndata: (.*)$/s.exec(message))
      .filter(Boolean)
      .map(([, number, data]) => ({ id: Number(number), event: JSON.parse(data) }));
  }
}

/** An error has the answer's `status`, and `isTransient` if the same request may yet succeed. */
async function send(method, path, { query, body, signal } = {}) {
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  if (typeof body === "object") body = JSON.stringify(body);
  while (true) {
    const key = await currentKey();
    // A header holds bytes, and the server compares them with the key's UTF-8.
    const headers = { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(key)) };
    const reply = await fetch(url, { method, headers, body, signal }).catch(noAnswer);
    if (reply.ok) return reply;
    const reason = await reasonOf(reply);
    const { status } = reply;
    const isTransient = [429, 502, 503, 504].includes(status);
    if (status !== 401) throw Object.assign(new Error(reason), { status, isTransient });
    refuseKey(key, reason);
  }
}

function noAnswer() {
  throw Object.assign(new Error("The server is not answering"), { isTransient: true });
}

async function reasonOf(reply) {
  // A proxy's error page is not JSON.
  const { error, details } = await reply.json().catch(() => ({}));
  return details?.join("\n") || error || `The server answered ${reply.status} ${reply.statusText}`;
}
