// Building the page. A string only ever becomes a text node.

import { capitalised } from "./format.js";

const SVG_TAGS = ["svg", "path"];
const HANDLERS = ["onclick", "oninput", "onsubmit"];

export const byId = (id) => document.getElementById(id);

/** `tag` may have classes, as in `p.quiet`. Attributes and children that are falsy are left out. */
export function element(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = SVG_TAGS.includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  if (classes.length) made.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) made[key] = value;
    else if (value) made.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

/** Gives `node` the children of `wanted`. Nodes that stay keep their focus and selection. */
export function patch(node, wanted) {
  const keyOf = (it) => [it.nodeName, it.id, it.classList, it.dataset?.key].join();
  const unused = Map.groupBy([...node.childNodes], keyOf);
  const children = [...wanted.childNodes].map((child) => {
    const old = unused.get(keyOf(child))?.shift();
    if (old) update(old, child);
    return old ?? child;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

function update(node, wanted) {
  if (node instanceof Text) return setText(node, wanted.data);
  // What is being typed stays, unless the wanted value is a new one.
  if (node.defaultValue !== wanted.defaultValue) node.value = wanted.defaultValue;
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of HANDLERS) node[name] = wanted[name];
  patch(node, wanted);
}

/** Does not replace equal text, as a screen reader would read it out again. */
export function setText(node, text = "") {
  if (node.textContent !== text) node.textContent = text;
}

/** A link for an http(s) URL, and plain text for anything else. */
export function outsideLink(url, text = url) {
  if (!/^https?:\/\//i.test(url)) return element("span", {}, text);
  return element("a.outside", { href: url, target: "_blank", rel: "noopener noreferrer" }, text);
}

/** Runs `work` when the form is sent. Why it failed stays in the form's `.error` until an edit. */
export function onSubmit(form, work) {
  const place = form.querySelector(".error");
  form.addEventListener("input", () => setText(place));
  form.addEventListener("reset", () => setText(place));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    setText(place);
    try {
      await work();
      form.closest("dialog").close();
    } catch (error) {
      setText(place, capitalised(error.message));
    }
    form.ariaBusy = null;
  });
}
