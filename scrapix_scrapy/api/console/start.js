// Starting a crawl, from a URL or from a config.

import { call } from "./api.js";
import { byId, setText, showingErrors } from "./dom.js";

const dialog = byId("config-dialog");
const text = byId("config");
let suggested = "";

function configFromFields() {
  const url = byId("start-url").value.trim() || byId("start-url").placeholder;
  return {
    start_urls: [url.includes("://") ? url : `https://${url}`],
    max_pages: byId("start-limit").valueAsNumber || undefined,
  };
}

function startOnSubmit(form, errorPlace, config) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    setText(byId("start-error"));
    await showingErrors(errorPlace, async () => {
      const created = await call("POST", "crawl", { body: config() });
      setText(byId("start-warnings"), created.warnings?.join("\n"));
      byId("start").reset();
      dialog.close();
      location.hash = new URLSearchParams({ job: created.job_id });
    });
    form.ariaBusy = null;
  });
}

startOnSubmit(byId("start"), byId("start-error"), () => JSON.stringify(configFromFields()));
// The text is sent as it was written: the server says what is wrong with it.
startOnSubmit(byId("config-form"), byId("config-error"), () => text.value);

byId("config-open").addEventListener("click", () => {
  const isEdited = text.value && text.value !== suggested;
  if (!isEdited) text.value = suggested = JSON.stringify(configFromFields(), null, 2);
  dialog.showModal();
});
byId("config-close").addEventListener("click", () => dialog.close());
