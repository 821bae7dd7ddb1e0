// The page that the address names: its text as the index has it, and what a job changed in it.

import { address, go, here } from "./address.js";
import { jobPath } from "./api.js";
import { diffView } from "./diff.js";
import { byId, element, outsideLink, patch, setText } from "./dom.js";
import { empty, tabs } from "./elements.js";
import { readable } from "./format.js";
import { placeholder } from "./parts.js";
import { remote } from "./remote.js";

const BLOCKS = "p h1 h2 h3 h4 h5 h6 ul ol li blockquote table th td".split(" ");
const OTHERS = "pre code em strong s mark br hr thead tbody tr".split(" ");
const dialog = byId("page-dialog");
const body = byId("page-body");
let shown = null;

/** Opens or closes the viewer. Returns the page's title if it is open. */
export function showPage(at, job) {
  if (!at.page || !job) {
    shown = null;
    return dialog.close();
  }
  const page = remote(`page ${at.page}`, "page", { query: { url: at.page, job_id: job.job_id } });
  const title = page.data?.metadata?.title || readable(at.page.replace(/^https?:\/\/[^/]*/, ""));
  const show = at.show ?? "";
  const choices = Object.entries({ Page: "", Markdown: "markdown", Changes: "changes" });
  const views = tabs("View", choices.slice(0, at.job ? 3 : 2), show, (it) => here({ show: it }));
  const source = element("p.quiet", { dir: "ltr" }, outsideLink(at.page, readable(at.page)));
  setText(byId("page-title"), title);
  patch(byId("page-about"), element("div", {}, source, views));
  if (!dialog.open) dialog.showModal();

  const [entry, build] = show === "changes" ? changes(at, job) : text(page, at);
  // A long page is built once, and not on every tick.
  const wanted = [entry.data, entry.error?.message, show, at.page];
  if (wanted.some((each, index) => each !== shown?.[index])) {
    shown = wanted;
    body.replaceChildren(entry.data ? build(entry.data) : placeholder(entry));
    scrollToMatch(at.heading);
  }
  return title;
}

function changes(at, job) {
  const query = { url: at.page, added_and_removed: true };
  const entry = remote(`changes ${job.job_id} ${at.page}`, jobPath(job.job_id, "/diff"), { query });
  return [
    entry,
    ({ pages: [it] }) =>
      it ? diffView(it.diff) : empty("The archive has no change to this page by this job."),
  ];
}

function text(page, at) {
  const markdown = page.data?.markdown || page.data?.content;
  if (!markdown) return [page, () => empty("The index has no text for this page.")];
  if (at.show) return [page, () => element("pre", {}, markdown)];
  const request = { body: { markdown, q: at.mark, language: page.data.language } };
  const tree = remote(`tree ${at.page}`, "console/markdown", request);
  const build = (nodes) => nodes.map((node) => built(node, at.page));
  return [tree, (nodes) => element("div.markdown", {}, build(nodes))];
}

/** Only listed tags are made, with none of the page's attributes. Images are never loaded. */
function built(node, base) {
  if (typeof node === "string") return node;
  const children = node.children.map((child) => built(child, base));
  const resolved = (url) => (URL.canParse(url, base) ? new URL(url, base).href : "");
  if (node.tag === "a") return outsideLink(resolved(node.href), children);
  if (node.tag === "img")
    return element("span.image", {}, children.length ? ["Image: ", children] : "Image");
  if (OTHERS.includes(node.tag)) return element(node.tag, {}, children);
  // A list takes its direction from its items, which it can only if they have none of their own.
  const dir = !["li", "th", "td"].includes(node.tag) && "auto";
  const tag = BLOCKS.includes(node.tag) ? node.tag : "span";
  return element(tag, { dir, start: node.start }, children);
}

/** The first match from the hit's heading on. A definition's term is a heading to the index. */
function scrollToMatch(heading) {
  const all = (selector) => [...body.querySelectorAll(`.markdown :is(${selector})`)];
  const start =
    heading &&
    (all("h1, h2, h3, h4, h5, h6").find((node) => node.textContent === heading) ??
      all("p, li").find((node) => node.textContent.startsWith(heading)));
  const isAfter = (node) =>
    !start || start.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
  body.scrollTop = 0;
  (all("mark").find(isAfter) ?? start)?.scrollIntoView({ block: "center" });
}

dialog.addEventListener("close", () => {
  if (shown && !dialog.open && address().page)
    go(here({ page: null, show: null, mark: null, heading: null }));
});
