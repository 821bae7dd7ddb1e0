/** Sending a request, and again while the server is busy or away. */

import { ApiError, ScrapixError, UnavailableError } from "./errors.js";
import type { paths } from "./schema.js";
import { JobSocket, type WebSocketClass } from "./socket.js";
import type { Schemas } from "./types.js";

export interface ClientOptions {
  /** By default, http://localhost:8080. */
  url?: string;
  apiKey?: string;
  /** How many more times a busy or absent server is tried: 6 by default. */
  retries?: number;
  /** For one try, but not for a stream of events: 330,000 by default. */
  timeoutMs?: number;
  /** For `socket`, where there is no global one, as before Node 22: that of the `ws` package. */
  WebSocket?: WebSocketClass;
}

export interface Call {
  /** What stands for `{job_id}` in the path. */
  jobId?: string;
  /** What stands for `{config_id}`. */
  configId?: string;
  /** What stands for `{site_id}`. */
  siteId?: string;
  /** What stands for `{pipe}`. */
  pipe?: string;
  query?: Record<string, unknown>;
  body?: unknown;
  /** A request that the server may have acted on is not repeated. */
  once?: boolean;
  signal?: AbortSignal;
}

const NOT_TAKEN = [429, 503];
const PERHAPS_TAKEN = [502, 504];

export class Transport {
  readonly #url: string;
  readonly #headers = new Headers();
  readonly #retries: number;
  readonly #timeoutMs: number;
  readonly #apiKey?: string;
  readonly #WebSocket?: WebSocketClass;

  constructor(options: ClientOptions) {
    const { url = "http://localhost:8080", apiKey, retries = 6, timeoutMs = 330_000 } = options;
    if (!/^https?:\/\//.test(url)) {
      throw new ScrapixError("the server's URL must start with http:// or https://");
    }
    this.#url = url.replace(/\/+$/, "");
    this.#retries = retries;
    this.#timeoutMs = timeoutMs;
    this.#apiKey = apiKey?.trim();
    this.#WebSocket = options.WebSocket ?? globalThis.WebSocket;
    if (this.#apiKey) this.#headers.set("Authorization", `Bearer ${this.#apiKey}`);
  }

  json<T>(method: string, path: keyof paths, call: Call = {}): Promise<T> {
    return this.#send(method, path, call, this.#timeoutMs, (reply) => this.#parsed<T>(reply));
  }

  text(path: "/metrics"): Promise<string> {
    return this.#send("GET", path, {}, this.#timeoutMs, (reply) => reply.text());
  }

  async socket(path: "/ws" | "/ws/job/{job_id}", call: Call): Promise<JobSocket> {
    if (!this.#WebSocket) {
      throw new ScrapixError("there is no global WebSocket: give the client one as `WebSocket`");
    }
    const url = this.#address(path, { ...call, query: { ...call.query, api_key: this.#apiKey } });
    return JobSocket.open(this.#WebSocket, url.href.replace(/^http/, "ws"), this.#url);
  }

  /** For an answer with no body. */
  empty(method: string, path: keyof paths, call: Call): Promise<void> {
    return this.#send(method, path, call, this.#timeoutMs, async () => {});
  }

  /** Null if the server has nothing more to send. */
  stream(path: keyof paths, call: Call): Promise<ReadableStream<Uint8Array> | null> {
    return this.#send("GET", path, call, null, async (reply) => reply.body);
  }

  async #send<T>(
    method: string,
    path: string,
    call: Call,
    timeoutMs: number | null,
    read: (reply: Response) => Promise<T>,
  ): Promise<T> {
    const url = this.#address(path, call);
    const headers = new Headers(this.#headers);
    const body = call.body instanceof FormData ? call.body : JSON.stringify(call.body);
    if (typeof body === "string") headers.set("Content-Type", "application/json");
    const passing = call.once ? NOT_TAKEN : [...NOT_TAKEN, ...PERHAPS_TAKEN];

    for (let tries = 0; ; tries++) {
      const isLast = tries >= this.#retries;
      const timeout = timeoutMs === null ? undefined : AbortSignal.timeout(timeoutMs);
      const signal =
        timeout && call.signal ? AbortSignal.any([timeout, call.signal]) : (timeout ?? call.signal);
      let pauseMs = Math.min(250 * 2 ** tries, 8000);
      try {
        const reply = await fetch(url, { method, headers, body, signal, redirect: "manual" });
        if (reply.ok) return await read(reply);
        if (isLast || !passing.includes(reply.status)) throw await this.#refusal(reply);
        const askedSeconds = Number(reply.headers.get("Retry-After")) || 0;
        pauseMs = Math.max(pauseMs, 1000 * Math.min(askedSeconds, 60));
        await reply.body?.cancel();
      } catch (cause) {
        call.signal?.throwIfAborted();
        if (cause instanceof ApiError) throw cause;
        if (timeout?.aborted) {
          throw new UnavailableError(`${this.#url} gave no answer in ${timeoutMs} ms`, { cause });
        }
        if (isLast || call.once) throw new UnavailableError(`cannot reach ${this.#url}`, { cause });
      }
      await sleep(pauseMs * (1 + Math.random() / 4), call.signal);
    }
  }

  #address(path: string, call: Call): URL {
    const { jobId = "", configId = "", siteId = "", pipe = "", query = {} } = call;
    const filled = path
      .replace("{job_id}", encodeURIComponent(jobId))
      .replace("{config_id}", encodeURIComponent(configId))
      .replace("{site_id}", encodeURIComponent(siteId))
      .replace("{pipe}", encodeURIComponent(pipe));
    const url = new URL(this.#url + filled);
    for (const [name, given] of Object.entries(query)) {
      // It would drop out of the query, and the whole site would be crawled.
      if (name === "only" && Array.isArray(given) && given.length === 0) {
        throw new ScrapixError("only: takes at least one URL");
      }
      for (const value of [given ?? []].flat()) url.searchParams.append(name, String(value));
    }
    return url;
  }

  async #parsed<T>(reply: Response): Promise<T> {
    const text = await reply.text();
    try {
      return JSON.parse(text) as T;
    } catch {
      const message = `${this.#url} answered HTTP ${reply.status}, and not as Scrapix does`;
      throw new ApiError(message, reply.status, "not_scrapix");
    }
  }

  async #refusal(reply: Response): Promise<ApiError> {
    const said = await this.#parsed<Partial<Schemas["Error"]> | null>(reply);
    const message = said?.error ?? `${this.#url} answered HTTP ${reply.status}`;
    return new ApiError(message, reply.status, said?.code ?? "");
  }
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}
