import { JobError } from "./errors.js";
import { readEvents } from "./events.js";
import type { JobSocket } from "./socket.js";
import { type ClientOptions, Transport, sleep } from "./transport.js";
import type {
  CrawlConfig,
  CrawlOptions,
  JobEvent,
  JobStatus,
  Page,
  Pipe,
  Query,
  Schemas,
} from "./types.js";

export type { ClientOptions };

export interface WaitOptions {
  onProgress?: (status: JobStatus) => void;
  /** Ends the wait, and not the job. */
  signal?: AbortSignal;
}

type ParseOptions = Partial<Omit<Schemas["ScrapeRequest"], "headers" | "render_js" | "timeout_ms">>;

const AT_WORK: JobStatus["status"][] = ["pending", "running", "paused"];
const POLL_MS = 250;

/** Requests and answers are the JSON of the REST API, with its names. */
export class Client {
  readonly #http: Transport;

  constructor(options: ClientOptions = {}) {
    this.#http = new Transport(options);
  }

  /** Start a job. The same config, while its job is unfinished, gives that job. */
  crawl(
    config: CrawlConfig,
    { signal, ...query }: CrawlOptions & { signal?: AbortSignal } = {},
  ): Promise<Schemas["Created"]> {
    return this.#http.json("POST", "/crawl", { body: config, query, signal });
  }

  /** Start several jobs. A config that is refused is in `errors`, and holds up no other. */
  crawlBulk(configs: CrawlConfig[], query: CrawlOptions = {}): Promise<Schemas["BulkCreated"]> {
    return this.#http.json("POST", "/crawl/bulk", { body: configs, query });
  }

  /** The status at the end, failed or not, in one request. For a long job, use `crawlAndWait`. */
  crawlSync(
    config: CrawlConfig,
    { signal, ...query }: CrawlOptions & { signal?: AbortSignal } = {},
  ): Promise<JobStatus> {
    return this.#http.json("POST", "/crawl/sync", { body: config, query, signal, once: true });
  }

  /** The status of the job once it has completed. Throws JobError if it ends otherwise. */
  async crawlAndWait(
    config: CrawlConfig,
    { onProgress, ...options }: CrawlOptions & WaitOptions = {},
  ): Promise<JobStatus> {
    const { job_id } = await this.crawl(config, options);
    const status = await this.wait(job_id, { onProgress, signal: options.signal });
    if (status.status !== "completed") throw new JobError(status);
    return status;
  }

  /** The status of the job once it has ended, in whatever way. */
  async wait(jobId: string, { onProgress, signal }: WaitOptions = {}): Promise<JobStatus> {
    for (;;) {
      const status = await this.status(jobId, { signal });
      onProgress?.(status);
      if (!AT_WORK.includes(status.status)) return status;
      await sleep(POLL_MS, signal);
    }
  }

  status(jobId: string, { signal }: { signal?: AbortSignal } = {}): Promise<JobStatus> {
    return this.#http.json("GET", "/job/{job_id}/status", { jobId, signal });
  }

  jobs(query: Query<"list_jobs"> = {}): Promise<JobStatus[]> {
    return this.#http.json("GET", "/jobs", { query });
  }

  /** Each with its saved configs and its last job. */
  sites(query: Query<"list_sites"> = {}): Promise<Schemas["Site"][]> {
    return this.#http.json("GET", "/sites", { query });
  }

  site(siteId: string): Promise<Schemas["Site"]> {
    return this.#http.json("GET", "/sites/{site_id}", { siteId });
  }

  /** Run a job's config again. */
  rerun(jobId: string, query: CrawlOptions = {}): Promise<Schemas["Created"]> {
    return this.#http.json("POST", "/job/{job_id}/rerun", { jobId, query, once: true });
  }

  /** The changes that `rerun(jobId, { retry_failed: true, force: true })` would let through. */
  async *unconfirmed(jobId: string): AsyncGenerator<Schemas["UnconfirmedPage"]> {
    const query: Query<"unconfirmed_pages"> = { limit: 10_000 };
    for (;;) {
      const path = "/job/{job_id}/unconfirmed";
      const page = await this.#http.json<Schemas["Unconfirmed"]>("GET", path, { jobId, query });
      yield* page.pages;
      if (page.next === null) return;
      query.cursor = page.next;
    }
  }

  pause(jobId: string): Promise<JobStatus> {
    return this.#http.json("POST", "/job/{job_id}/pause", { jobId });
  }

  resume(jobId: string): Promise<JobStatus> {
    return this.#http.json("POST", "/job/{job_id}/resume", { jobId });
  }

  cancel(jobId: string): Promise<JobStatus> {
    return this.#http.json("DELETE", "/job/{job_id}", { jobId });
  }

  /** Put the owner's documents back as they were before the job. */
  rollback(jobId: string): Promise<Schemas["RolledBack"]> {
    return this.#http.json("POST", "/job/{job_id}/rollback", { jobId });
  }

  /** Each page once, as the job makes it, until the job ends. */
  async *results(
    jobId: string,
    { signal, ...query }: Query<"job_results"> & { signal?: AbortSignal } = {},
  ): AsyncGenerator<Page> {
    for (;;) {
      const call = { jobId, query, signal };
      const page = await this.#http.json<Schemas["Results"]>("GET", "/job/{job_id}/results", call);
      yield* page.results;
      if (page.next === null) return;
      query.cursor = page.next;
      if (page.results.length === 0) await sleep(POLL_MS, signal);
    }
  }

  /** What became of each URL, and why. */
  async *report(
    jobId: string,
    { ...query }: Query<"job_report"> = {},
  ): AsyncGenerator<Schemas["ReportRow"]> {
    query.limit ??= 10_000;
    for (;;) {
      const call = { jobId, query };
      const page = await this.#http.json<Schemas["Report"]>("GET", "/job/{job_id}/report", call);
      yield* page.urls;
      if (page.next === null) return;
      query.cursor = page.next;
    }
  }

  /** Each link that led to a 404 or a 410, with every page that holds it. */
  async *brokenLinks(
    jobId: string,
    { ...query }: Query<"job_broken_links"> = {},
  ): AsyncGenerator<Schemas["BrokenLink"]> {
    query.limit ??= 1000;
    for (;;) {
      const [path, call] = ["/job/{job_id}/broken-links", { jobId, query }] as const;
      const page = await this.#http.json<Schemas["BrokenLinks"]>("GET", path, call);
      yield* page.links;
      if (page.next === null) return;
      query.cursor = page.next;
    }
  }

  /** A diff of the markdown of each page that the job changed. */
  async *diff(
    jobId: string,
    { ...query }: Query<"job_diff"> = {},
  ): AsyncGenerator<Schemas["PageDiff"]> {
    query.limit ??= 1000;
    for (;;) {
      const call = { jobId, query };
      const page = await this.#http.json<Schemas["Diffs"]>("GET", "/job/{job_id}/diff", call);
      yield* page.pages;
      if (page.next === null) return;
      query.cursor = page.next;
    }
  }

  /** Every event until the job ends. A broken stream is taken up where it stopped. */
  async *events(
    jobId: string,
    { signal, ...query }: Query<"job_events"> & { signal?: AbortSignal } = {},
  ): AsyncGenerator<JobEvent> {
    for (;;) {
      const stream = await this.#http.stream("/job/{job_id}/events", { jobId, query, signal });
      if (!stream) return;
      for await (const [id, event] of readEvents(stream)) {
        query.after = id;
        yield event;
      }
      await sleep(POLL_MS, signal);
    }
  }

  /** With a job, it opens with that job's status and is subscribed already. */
  socket(jobId?: string, query: { after?: number } = {}): Promise<JobSocket> {
    return this.#http.socket(jobId === undefined ? "/ws" : "/ws/job/{job_id}", { jobId, query });
  }

  scrape(body: Schemas["ScrapeRequest"]): Promise<Page> {
    return this.#http.json("POST", "/scrape", { body });
  }

  /** `name` tells the kind of file, and `url` what its links are relative to. */
  parse(name: string, content: Blob, { url, ...options }: ParseOptions = {}): Promise<Page> {
    const body = new FormData();
    body.set("file", content, name);
    body.set("options", JSON.stringify(options));
    if (url) body.set("url", url);
    return this.#http.json("POST", "/parse", { body });
  }

  map(body: Schemas["MapRequest"]): Promise<Schemas["SiteMap"]> {
    return this.#http.json("POST", "/map", { body });
  }

  /** Start a job, whose pages `results` gives. */
  batchScrape(body: Schemas["BatchRequest"]): Promise<Schemas["Created"]> {
    return this.#http.json("POST", "/batch/scrape", { body, once: true });
  }

  /** Run an extraction to its end. */
  async extract(
    body: Schemas["ExtractRequest"],
    options: WaitOptions = {},
  ): Promise<Schemas["Extraction"]> {
    const call = { body, once: true, signal: options.signal };
    const { job_id: jobId } = await this.#http.json<Schemas["Created"]>("POST", "/extract", call);
    await this.wait(jobId, options);
    return this.extraction(jobId, options);
  }

  /** An extraction as it stands. */
  extraction(
    jobId: string,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<Schemas["Extraction"]> {
    return this.#http.json("GET", "/extract/{job_id}", { jobId, signal });
  }

  search(body: Schemas["SearchRequest"]): Promise<Schemas["Hits"]> {
    return this.#http.json("POST", "/search", { body });
  }

  /** One page as an index has it, with no fetch. */
  page(query: Query<"read_page">): Promise<Page> {
    return this.#http.json("GET", "/page", { query });
  }

  /** The saved configs, newest first. */
  configs(query: Query<"list_configs"> = {}): Promise<Schemas["ConfigRecord"][]> {
    return this.#http.json("GET", "/configs", { query });
  }

  config(configId: string): Promise<Schemas["ConfigRecord"]> {
    return this.#http.json("GET", "/configs/{config_id}", { configId });
  }

  /** With `cron_enabled`, the server runs it on its schedule. */
  saveConfig(body: Schemas["NewConfig"]): Promise<Schemas["ConfigRecord"]> {
    return this.#http.json("POST", "/configs", { body, once: true });
  }

  updateConfig(configId: string, body: Schemas["ConfigChanges"]): Promise<Schemas["ConfigRecord"]> {
    return this.#http.json("PATCH", "/configs/{config_id}", { configId, body });
  }

  deleteConfig(configId: string): Promise<void> {
    return this.#http.empty("DELETE", "/configs/{config_id}", { configId, once: true });
  }

  /** Run a saved config now. */
  triggerConfig(configId: string, query: CrawlOptions = {}): Promise<Schemas["Triggered"]> {
    return this.#http.json("POST", "/configs/{config_id}/trigger", { configId, query });
  }

  /** Why a URL is or is not indexed. */
  inspect(query: Query<"inspect_url">): Promise<Schemas["Inspection"]> {
    return this.#http.json("GET", "/inspect", { query });
  }

  owners(query: Query<"list_owners">): Promise<Schemas["Owner"][]> {
    return this.#http.json("GET", "/owners", { query });
  }

  /** Delete an owner's documents. */
  dropOwner(query: Query<"drop_owner">): Promise<Schemas["Dropped"]> {
    return this.#http.json("DELETE", "/owners", { query, once: true });
  }

  health(): Promise<Schemas["Health"]> {
    return this.#http.json("GET", "/health");
  }

  /** The health of the queue, the index and each node. */
  services(): Promise<Schemas["Services"]> {
    return this.#http.json("GET", "/health/services");
  }

  stats(): Promise<Schemas["Stats"]> {
    return this.#http.json("GET", "/stats");
  }

  /** Pages that failed in the latest jobs, newest first. */
  errors(query: Query<"recent_errors"> = {}): Promise<Schemas["Errors"]> {
    return this.#http.json("GET", "/errors", { query });
  }

  domains(query: Query<"domains"> = {}): Promise<Schemas["Domains"]> {
    return this.#http.json("GET", "/domains", { query });
  }

  /** A report from the server's ClickHouse. */
  analytics(pipe: Pipe, query: Query<"analytics"> = {}): Promise<Schemas["Analytics"]> {
    return this.#http.json("GET", "/analytics/v0/pipes/{pipe}.json", { pipe, query });
  }

  /** In Prometheus's text format. */
  metrics(): Promise<string> {
    return this.#http.text("/metrics");
  }
}
