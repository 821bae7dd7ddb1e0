/** tests/api/test_typescript.py runs these, with a real server and a stand-in for its AI. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";

import { Client, JobError, type JobStatus, UnavailableError } from "scrapix-client";

const { SCRAPIX_API_URL: url, SCRAPIX_API_KEY: apiKey } = process.env;
assert.ok(url && apiKey, "set SCRAPIX_API_URL and SCRAPIX_API_KEY");
const client = new Client({ url, apiKey });

type Reply = (response: ServerResponse) => void;

function reply(body: string, status = 200, headers = {}): Reply {
  return (response) =>
    response.writeHead(status, { "Content-Type": "text/html", ...headers }).end(body);
}

function html(title: string, ...links: string[]): Reply {
  const nav = links.map((link) => `<a href="${link}">link</a>`).join("");
  return reply(`<title>${title}</title><nav>${nav}</nav><main><p>On the ${title}.</p></main>`);
}

const hangUp: Reply = (response) => response.destroy();
const silence: Reply = () => {};

/** A path gives each of its replies once, and the last from then on. */
async function serve(context: TestContext, pages: Record<string, Reply[]>) {
  const asked: string[] = [];
  const server = createServer(({ url: path = "" }, response) => {
    asked.push(path);
    const replies = pages[path] ?? [reply("not found", 404)];
    (replies.length > 1 ? replies.shift() : replies[0])?.(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, asked };
}

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

const shop = () => ({
  "/": [html("shop", "/kettle", "/toaster", "/gone")],
  "/kettle": [html("kettle")],
  "/toaster": [html("toaster")],
});

test("a crawl is waited for, and then read", async (context) => {
  const site = await serve(context, shop());
  const seen: JobStatus[] = [];
  const status = await client.crawlAndWait(
    { start_urls: [site.url] },
    { fresh: true, onProgress: (each) => seen.push(each) },
  );
  const { job_id } = status;
  assert.equal(status.pages_indexed, 3);
  assert.ok(seen.length > 1 && seen.at(-1) === status);

  const pages = await all(client.results(job_id, { limit: 1 }));
  const titles = pages.filter((page) => page.success).map((page) => page.metadata?.title);
  assert.deepEqual(titles.sort(), ["kettle", "shop", "toaster"]);
  const rows = await all(client.report(job_id, { outcome: ["new", "changed"], limit: 2 }));
  assert.equal(rows.length, 3);
  assert.equal((await all(client.events(job_id))).at(-1)?.type, "job_completed");
  const { hits } = await client.search({ q: "kettle", job_id });
  assert.equal(hits[0]?.url, `${site.url}/kettle`);
  const page = await client.page({ url: `${site.url}/kettle`, job_id });
  assert.equal(page.content, "On the kettle.");
  assert.equal((await client.inspect({ url: "/kettle#top", job_id })).indexed, true);
  const [broken] = await all(client.brokenLinks(job_id));
  assert.deepEqual([broken?.url, broken?.linked_from], [`${site.url}/gone`, [`${site.url}/`]]);
  const jobs = await client.jobs({ status: "completed" });
  assert.ok(jobs.some((job) => job.job_id === job_id));

  const sites = await client.sites();
  assert.equal(sites.find((each) => each.site_id === status.site_id)?.last_job?.job_id, job_id);
  assert.deepEqual(await all(client.unconfirmed(job_id)), []);
  await assert.rejects(client.rerun(job_id, { resume: true }), /no pages left/);

  const rolledBack = await client.rollback(job_id);
  assert.equal(rolledBack.removed, 3);
  assert.equal((await client.rollback(rolledBack.job_id)).restored, 3);

  const { index_uid } = status;
  const owner = site.url.replace("http://", "");
  assert.equal((await client.owners({ index_uid }))[0]?.owner, owner);
  assert.deepEqual(await client.dropOwner({ index_uid, owner }), { owner, removed: 3 });
});

test("a crawl that fails throws, with its status", async (context) => {
  const site = await serve(context, {});
  await assert.rejects(
    client.crawlAndWait({ start_urls: [site.url] }),
    (error) =>
      error instanceof JobError && error.job.status === "failed" && /404/.test(error.message),
  );
});

test("a job outlasts the wait for it, and is steered", async (context) => {
  const site = await serve(context, { "/": [silence] });
  const { job_id } = await client.crawl({ start_urls: [site.url] });
  const late = { name: "TimeoutError" };
  await assert.rejects(client.wait(job_id, { signal: AbortSignal.timeout(300) }), late);
  await assert.rejects(all(client.events(job_id, { signal: AbortSignal.timeout(300) })), late);
  await assert.rejects(all(client.results(job_id, { signal: AbortSignal.timeout(300) })), late);
  assert.equal((await client.pause(job_id)).status, "paused");
  assert.equal((await client.resume(job_id)).status, "running");
  assert.equal((await client.cancel(job_id)).status, "cancelled");
  await assert.rejects(client.pause(job_id), { name: "ApiError", status: 409, code: "conflict" });
});

test("jobs in bulk and in one request, and the server's own state", async (context) => {
  const site = await serve(context, shop());
  const config = { start_urls: [site.url] };
  const bulk = await client.crawlBulk([{ start_urls: [] }, config], { fresh: true });
  assert.deepEqual([bulk.jobs.length, bulk.errors.map((each) => each.index)], [1, [0]]);
  const { job_id, site_id, status } = await client.crawlSync(config);
  assert.equal(status, "completed");
  assert.equal((await client.site(site_id!)).last_job?.job_id, job_id);

  assert.equal((await client.health()).status, "ok");
  assert.ok((await client.services()).services.some((each) => each.name === "frontier"));
  assert.ok((await client.stats()).jobs.completed! >= 1);
  assert.equal((await client.errors({ job_id })).errors[0]?.url, `${site.url}/gone`);
  assert.equal((await client.domains({ top: 1 })).domains[0]?.domain, "127.0.0.1");
  assert.match(await client.metrics(), /^scrapix_api_jobs/m);
  await assert.rejects(client.analytics("ai_usage"), { status: 404, message: /CLICKHOUSE_URL/ });
});

test("a WebSocket carries a job's events, and says when it breaks", async (context) => {
  const site = await serve(context, { "/": [html("shop")] });
  const { job_id } = await client.crawl({ start_urls: [site.url] });
  const socket = await client.socket();
  socket.ping();
  socket.getStatus(job_id);
  socket.subscribe(job_id, { after: 0 });
  const seen = [];
  for await (const message of socket) {
    seen.push(message.type === "event" ? message.event.type : message.type);
    if (seen.at(-1) === "job_completed") socket.unsubscribe(job_id);
    if (message.type === "unsubscribed") socket.close();
  }
  assert.deepEqual(seen.slice(0, 4), ["pong", "status", "subscribed", "job_started"]);
  assert.deepEqual(seen.slice(-2), ["job_completed", "unsubscribed"]);
  assert.throws(() => socket.ping(), UnavailableError);

  const replayed = [];
  for await (const message of await client.socket(job_id, { after: 1 })) {
    if (replayed.push(message.type === "event" ? message.id : message.type) === 2) break;
  }
  assert.deepEqual(replayed, ["status", 2]);

  const refused = (await client.socket("unheard-of"))[Symbol.asyncIterator]();
  assert.equal((await refused.next()).value.code, "not_found");
  await assert.rejects(refused.next(), UnavailableError);
  await assert.rejects(new Client({ url, apiKey: "wrong" }).socket(), /is the key right/);
});

test("pages on demand", async (context) => {
  const site = await serve(context, shop());
  const kettle = `${site.url}/kettle`;
  assert.equal((await client.scrape({ url: kettle })).markdown, "On the kettle.");
  const { links } = await client.map({ url: site.url, search: "kettle" });
  assert.equal(links[0]?.url, kettle);
  const file = new Blob(['<a href="/saved">Saved</a>']);
  const parsed = await client.parse("a.html", file, { url: site.url, formats: ["links"] });
  assert.deepEqual(parsed.links, [`${site.url}/saved`]);
  const batch = await client.batchScrape({ urls: [kettle] });
  assert.equal((await all(client.results(batch.job_id)))[0]?.markdown, "On the kettle.");
  const extraction = await client.extract({ urls: [kettle], prompt: "What is this?" });
  assert.deepEqual([extraction.data, extraction.sources], [{ thing: "kettle" }, [kettle]]);
});

test("a refusal has its status and code", async () => {
  await assert.rejects(new Client({ url, apiKey: "wrong" }).jobs(), { status: 401 });
  await assert.rejects(client.status("a?b"), { code: "not_found", message: /a\?b/ });
  // @ts-expect-error: the types refuse it too.
  await assert.rejects(client.crawl({ start_urls: 1 }), { status: 400, code: "validation_error" });
  assert.throws(() => new Client({ url: "localhost:8080" }), /must start with http/);
});

test("a busy or absent server is tried again, no sooner than it asks", async (context) => {
  const busy = reply("{}", 429, { "Retry-After": "1" });
  const server = await serve(context, { "/jobs": [busy, hangUp, reply("", 502), reply("[]")] });
  const began = Date.now();
  assert.deepEqual(await new Client({ url: server.url }).jobs(), []);
  assert.ok(Date.now() - began >= 1000 + 500 + 1000 - 10);
});

test("retries end, and a slow answer is not asked for again", async (context) => {
  const server = await serve(context, { "/jobs": [hangUp], "/map": [silence] });
  await assert.rejects(new Client({ url: server.url, retries: 1 }).jobs(), UnavailableError);
  const hasty = new Client({ url: server.url, timeoutMs: 500 });
  await assert.rejects(hasty.map({ url: server.url }), /no answer in 500 ms/);
  assert.deepEqual(server.asked, ["/jobs", "/jobs", "/map"]);
});

test("a batch that may have been taken is not sent twice", async (context) => {
  const replies = [reply("{}", 503), reply("Bad Gateway", 502), hangUp];
  const server = await serve(context, { "/batch/scrape": replies });
  const send = () => new Client({ url: server.url }).batchScrape({ urls: [server.url] });
  await assert.rejects(send(), { status: 502, code: "not_scrapix" });
  await assert.rejects(send(), UnavailableError);
  assert.equal(server.asked.length, 3);
});

test("a broken event stream is taken up", async (context) => {
  const cut: Reply = (response) => {
    response.write('id: 1\ndata: {"type": "é\u2028"}\n\n:\n\nid: 2\ndata: {"ty');
    setTimeout(hangUp, 500, response);
  };
  const server = await serve(context, {
    "/job/j/events": [cut],
    "/job/j/events?after=1": [reply('id: 2\ndata: {"type": "b"}\n\n')],
    "/job/j/events?after=2": [reply("", 204)],
  });
  const events = await all(new Client({ url: server.url }).events("j"));
  assert.deepEqual(events, [{ type: "é\u2028" }, { type: "b" }]);
});

test("a config is saved, scheduled, run and deleted", async (context) => {
  const site = await serve(context, { "/": [html("Home")] });
  const config = { start_urls: [`${site.url}/`] };
  const { id } = await client.saveConfig({ name: "docs", config });
  await client.updateConfig(id, { cron_expression: "@yearly", cron_enabled: true });
  const { job_id } = await client.triggerConfig(id);
  assert.equal((await client.wait(job_id)).pages_indexed, 1);
  assert.deepEqual(await all(client.diff(job_id)), []);
  const record = await client.config(id);
  assert.equal(record.last_job_id, job_id);
  assert.match(record.next_run_at ?? "", /-01-01T00:00:00/);
  assert.deepEqual(await client.configs(), [record]);
  await client.deleteConfig(id);
  await assert.rejects(client.config(id), { status: 404 });
});
