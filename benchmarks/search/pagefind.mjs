// Reads queries as JSON, and prints the first five URLs of each from the bundle in argv[2].
import { readFileSync } from "node:fs";

const bundle = process.argv[2];
globalThis.fetch = async (path) => new Response(readFileSync(path.split("?")[0]));
const pagefind = await import(`${bundle}/pagefind.mjs`);
await pagefind.options({ basePath: `${bundle}/`, baseUrl: "/" });

const found = [];
for (const query of JSON.parse(readFileSync(0, "utf8"))) {
  const { results } = await pagefind.search(query);
  const pages = await Promise.all(results.slice(0, 5).map((result) => result.data()));
  found.push(pages.map((page) => page.url));
}
console.log(JSON.stringify(found));
