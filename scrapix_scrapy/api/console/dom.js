// Building the page. A string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** Does not replace equal text, as a screen reader would read it out again. */
export function setText(node, text = "") {
  if (node.textContent !== text) node.textContent = text;
}

/** A link for an http(s) URL, and plain text for anything else. */
export function outsideLink(url, text = url) {
  if (!/^https?:\/\//i.test(url)) return element("span", {}, text);
  return element("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, text);
}

/** Runs `work`, and shows in `place` why it failed, or else clears that. */
export async function showingErrors(place, work) {
  try {
    await work();
    setText(place);
  } catch (error) {
    if (error.name !== "AbortError") setText(place, error.message);
  }
}
