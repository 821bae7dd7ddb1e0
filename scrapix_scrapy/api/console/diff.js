// A unified diff, with the words that differ marked within a changed line.

import { element } from "./dom.js";
import { quiet } from "./elements.js";

const TAGS = { "+": "ins", "-": "del" };

/** Past `maxLines` it shows `rest`. */
export function diffView(diff, maxLines = Infinity, rest = null) {
  if (!diff) return quiet("Its text is the same. Another field changed, such as its title.");
  // The first three lines name the page and the first hunk.
  const lines = diff
    .split("\n")
    .slice(3)
    .filter((line) => line.length > 1);
  if (!lines.some((line) => line[0] in TAGS)) return quiet("Only blank lines changed.");
  const shown = lines.slice(0, maxLines);
  const others = replacements(shown);
  const items = shown.map((line, at) => {
    if (line.startsWith("@@")) return element("hr");
    const words = others.has(at) ? marked(line.slice(1), others.get(at).slice(1)) : line.slice(1);
    return element(TAGS[line[0]] ?? "div", {}, element("span", { dir: "auto" }, words));
  });
  return element("div.diff", {}, items, lines.length > maxLines && element("div", {}, rest));
}

/** Pairs each run of removed lines with the added ones after it: the other line, by position. */
function replacements(lines) {
  const others = new Map();
  for (const { 1: removed, 2: added, index } of lines
    .map((line) => line[0])
    .join("")
    .matchAll(/(-+)(\+*)/g)) {
    for (let at = index; at < index + Math.min(removed.length, added.length); at++) {
      others.set(at, lines[at + removed.length]).set(at + removed.length, lines[at]);
    }
  }
  return others;
}

function marked(line, other) {
  const [ours, theirs] = [line, other].map((text) => text.split(/(\s+)/));
  const shorter = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shorter && ours[head] === theirs[head]) head++;
  while (head + tail < shorter && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  if (!head && !tail) return line;
  const part = (from, to) => ours.slice(from, to).join("");
  const end = ours.length - tail;
  return [part(0, head), head < end && element("mark", {}, part(head, end)), part(end)];
}
