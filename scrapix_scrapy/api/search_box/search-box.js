// A search dialog for any site. Crawled text only ever becomes text nodes.
(() => {
  "use strict";

  const STYLES = "search-box.css"; // The server puts the file's text here.
  const PAUSE_MS = 120;
  const TIMEOUT_MS = 10_000;
  const script = document.currentScript;
  const options = script.dataset;
  const words = {
    label: "Search",
    close: "Close",
    results: "Results",
    empty: "No results",
    error: "Search is not available. Try again.",
    ...options,
  };

  function element(tag, attributes = {}, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  const icon = () => element("span", { class: "icon", "aria-hidden": "true" });
  const isApple = /Mac|iPhone|iPad/.test(navigator.platform);
  const button = element(
    "button",
    {
      type: "button",
      class: "open",
      part: "button",
      "aria-haspopup": "dialog",
      "aria-keyshortcuts": `${isApple ? "Meta" : "Control"}+K /`,
    },
    icon(),
    words.label,
    element("kbd", { "aria-hidden": "true" }, isApple ? "⌘K" : "Ctrl K"),
  );
  const input = element("input", {
    type: "text",
    role: "combobox",
    maxlength: 500,
    placeholder: words.label,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "go",
    dir: "auto",
    "aria-label": words.label,
    "aria-autocomplete": "list",
    "aria-controls": "hits",
    "aria-expanded": "false",
  });
  const close = element("button", { type: "button", class: "close" }, words.close);
  const list = element("div", {
    id: "hits",
    role: "listbox",
    tabindex: -1,
    "aria-label": words.results,
  });
  const status = element("p", { role: "status" });
  const dialog = element(
    "dialog",
    { part: "dialog", "aria-label": words.label },
    element("div", { class: "bar" }, icon(), input, close),
    list,
    status,
  );
  const host = element("scrapix-search");

  let selected = -1;
  let request; // Aborts the search that is waiting or under way.
  let settled = Promise.resolve(true);

  async function fetchHits(q, signal) {
    const reply = await fetch(new URL("search", script.src), {
      method: "POST",
      headers: { "X-API-Key": options.key ?? "", "Content-Type": "application/json" },
      body: JSON.stringify({
        q,
        index_uid: options.index,
        filter: options.filter || undefined,
        snippets: true,
        fields: [],
      }),
      credentials: "omit",
      signal,
    });
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error);
    // A spider may have put anything in `url`.
    return body.hits.filter((hit) => /^https?:\/\//i.test(hit._section.url));
  }

  // Resolves to whether the list now shows the hits for this text.
  async function search() {
    request?.abort();
    const own = (request = new AbortController());
    const isCurrent = () => request === own;
    const q = input.value.trim();
    if (!q) return show([], "");
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (!isCurrent()) return false;
    const timer = setTimeout(() => own.abort(), TIMEOUT_MS);
    try {
      const hits = await fetchHits(q, own.signal);
      return isCurrent() && show(hits, hits.length ? `${words.results}: ${hits.length}` : words.empty);
    } catch (error) {
      if (!isCurrent()) return false;
      console.error(`Scrapix search: ${error.message}`);
      return show([], words.error);
    } finally {
      clearTimeout(timer);
    }
  }

  function show(hits, message) {
    list.replaceChildren(...hits.map(option));
    input.setAttribute("aria-expanded", hits.length > 0);
    status.textContent = message;
    select(0);
    return true;
  }

  function option({ _section: { title, heading, url }, _snippet: pieces }, number) {
    const line = (name, ...children) => element("span", { class: name, dir: "auto" }, ...children);
    const isSection = heading && !title.includes(heading);
    const snippet = pieces.map(({ text, match }) => (match ? element("mark", {}, text) : text));
    return element(
      "a",
      { id: `hit-${number}`, role: "option", href: url, tabindex: -1, "aria-selected": "false" },
      isSection ? line("page", title) : "",
      line("title", isSection ? heading : title || url),
      line("snippet", ...snippet),
    );
  }

  function select(number, scrolls = true) {
    const hits = list.children;
    hits[selected]?.setAttribute("aria-selected", "false");
    selected = hits.length ? (number + hits.length) % hits.length : -1;
    if (selected < 0) return input.removeAttribute("aria-activedescendant");
    hits[selected].setAttribute("aria-selected", "true");
    input.setAttribute("aria-activedescendant", hits[selected].id);
    if (scrolls) hits[selected].scrollIntoView({ block: "nearest" });
  }

  function isDark() {
    if (options.theme) return options.theme === "dark";
    // Light text means a dark page, however the site switches its theme.
    const pixel = document.createElement("canvas").getContext("2d");
    // The body's own colour may be that of a frame around the text, as in Django's manual.
    const find = (selector) => document.querySelector(selector);
    const text = find("main, [role=main], article") ?? find("p") ?? document.body;
    pixel.fillStyle = getComputedStyle(text).color;
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue] = pixel.getImageData(0, 0, 1, 1).data;
    return 0.3 * red + 0.59 * green + 0.11 * blue > 128;
  }

  const matchTheme = () => host.toggleAttribute("dark", isDark());

  function open() {
    // A site that swaps its body for the next page's takes the element with it.
    if (!host.isConnected) place();
    matchTheme();
    if (!dialog.open) dialog.showModal();
    input.focus();
    input.select();
  }

  function place() {
    const container = options.container && document.querySelector(options.container);
    if (options.container && !container) {
      console.error(`Scrapix search: nothing matches ${options.container}`);
    }
    button.hidden = !container && !!document.querySelector("[data-scrapix-search]");
    host.toggleAttribute("floating", !container);
    (container || document.body).append(host);
    matchTheme();
  }

  const isShortcut = (event) =>
    (isApple ? event.metaKey : event.ctrlKey) && !event.altKey && !event.shiftKey && event.key === "k";

  function onPageKey(event) {
    const target = event.composedPath()[0];
    const isTyping = target.isContentEditable || target.matches?.("input, textarea, select");
    const isSlash = event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey;
    if (event.defaultPrevented || !(isShortcut(event) || isSlash)) return;
    event.preventDefault();
    open();
  }

  async function onInputKey(event) {
    // Enter and the arrows belong to an input method while it composes. Safari says so by 229.
    if (event.isComposing || event.keyCode === 229) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (step) return select(selected + step);
    // Enter waits for the hits of what was typed, and tries again if there were none.
    if (!list.children.length) settled = search();
    if ((await settled) && dialog.open) list.children[selected]?.click();
  }

  function start() {
    const root = host.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet(); // Unlike a style element, a strict policy allows this.
    sheet.replaceSync(STYLES);
    root.adoptedStyleSheets = [sheet];
    root.append(button, dialog);
    place();

    button.addEventListener("click", open);
    close.addEventListener("click", () => dialog.close());
    input.addEventListener("input", () => (settled = search()));
    input.addEventListener("keydown", onInputKey);
    list.addEventListener("pointermove", ({ target }) => {
      const number = [...list.children].indexOf(target.closest("a"));
      if (number >= 0) select(number, false);
    });
    list.addEventListener("click", (event) => {
      // A link within this page loads nothing, so the dialog would stay over it.
      if (event.target.closest("a") && !event.ctrlKey && !event.metaKey) dialog.close();
    });
    dialog.addEventListener("mousedown", ({ target }) => target === dialog && dialog.close());
    dialog.addEventListener("keydown", (event) => {
      // The site's own shortcuts cannot see that the reader is typing in a field.
      event.stopPropagation();
      if (!isShortcut(event)) return;
      event.preventDefault();
      dialog.close();
    });
    document.addEventListener("keydown", onPageKey);
    document.addEventListener("click", (event) => {
      if (!event.target.closest?.("[data-scrapix-search]")) return;
      event.preventDefault();
      open();
    });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", matchTheme);
    const themeSwitches = new MutationObserver(matchTheme);
    for (const node of [document.documentElement, document.body]) {
      themeSwitches.observe(node, { attributes: true });
    }
  }

  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();
