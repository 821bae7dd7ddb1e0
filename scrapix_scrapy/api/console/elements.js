// The elements that views are made of. They know nothing of sites and jobs.

import { element } from "./dom.js";

export const badge = (text, tone) => element("span.badge", { "data-tone": tone }, text);

export const button = (text, onclick, kind = "button") => element(kind, { onclick }, text);

export const link = (text, href, kind = "a") => element(kind, { href }, text);

export const quiet = (...children) => element("p.quiet", {}, children);

export const rows = (items, kind = "") => element(`ul.rows${kind}`, {}, items);

export const listItem = (key, ...children) => element("li", { "data-key": key }, children);

export const empty = (...children) => element("p.empty", {}, children);

export function card(id, title, aside, ...children) {
  const heading = title && element("div.heading", {}, element("h2", {}, title), aside);
  return element("section.card", { id }, heading, children);
}

export const plainCard = (id, ...children) => card(id, null, null, children);

/** Each choice is a text and a value, whose address `hrefOf` gives. */
export function tabs(label, choices, current, hrefOf) {
  const links = choices.map(([text, value]) =>
    element("a", { href: hrefOf(value), "aria-current": value === current && "page" }, text),
  );
  return element("nav.tabs", { "aria-label": label }, links);
}

export function definitions(values) {
  const items = Object.entries(values)
    .filter(([, value]) => value)
    .map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  return element("dl.definitions", {}, items);
}
