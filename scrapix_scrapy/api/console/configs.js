// The dialogs that add a site, and that edit its config and its schedule.

import { showCreated } from "./actions.js";
import { call } from "./api.js";
import { byId, onSubmit, setText } from "./dom.js";

const text = byId("config");
const preset = byId("schedule-preset");
const cron = byId("schedule-cron");
/** The site that an open dialog is about. Null for a new one. */
let edited = null;
let draft = "";

export function addSite() {
  byId("start").reset();
  byId("start-dialog").showModal();
}

export function editConfig(site, config = site.config) {
  edited = site;
  byId("config-form").reset();
  setText(byId("config-title"), site ? "Config" : "Crawl from a config");
  setText(byId("config-send"), site ? "Save" : "Start");
  byId("config-help").hidden = !site;
  text.value = (!site && draft) || JSON.stringify(config, null, 2);
  byId("config-dialog").showModal();
}

export function editSchedule(site, saved) {
  edited = { ...site, saved_configs: saved ? [saved] : [] };
  byId("schedule-form").reset();
  if (saved?.cron_expression) cron.value = saved.cron_expression;
  preset.value = saved?.cron_expression && !saved.cron_enabled ? "off" : presetOf(cron.value);
  showCron();
  byId("schedule-dialog").showModal();
}

/** A job loses its secrets when it ends. */
export const lacksSecrets = (config) => JSON.stringify(config).includes('"***"');

export const scheduleName = (expression) =>
  [...preset.options].find(({ value }) => value === expression)?.text;

const presetOf = (expression) => (scheduleName(expression) ? expression : "custom");

function showCron() {
  cron.disabled = cron.parentElement.hidden = preset.value === "off";
}

function configFromFields() {
  const url = byId("start-url").value.trim();
  return {
    start_urls: [url.includes("://") ? url : `https://${url}`],
    max_pages: byId("start-limit").valueAsNumber || undefined,
  };
}

/** Saves the site's config, if that has not been done, with these fields. */
async function save({ saved_configs: [saved], config, index_uid: index }, fields) {
  if (saved) return call("PATCH", `configs/${saved.id}`, { body: fields });
  const add = (name) => call("POST", "configs", { body: { name, config, ...fields } });
  const name = index.slice(0, 180);
  return add(name).catch((error) => {
    if (error.status !== 409) throw error;
    return add(`${name}-${Date.now().toString(36)}`);
  });
}

function sendConfig() {
  const source = text.value.replace(/^\ufeff/, "");
  if (!edited) return call("POST", "crawl", { body: source });
  try {
    return save(edited, { config: JSON.parse(source) });
  } catch {
    // The server says where the syntax is wrong, which not every browser does.
    return call("POST", "configs", { body: source });
  }
}

function selectPlaceOf(error) {
  const [, line, column] = /line (\d+), column (\d+)/.exec(error.message) ?? [];
  if (!line) return;
  const lines = text.value.split("\n").slice(0, line);
  const at = [...lines.slice(0, -1), [...lines.at(-1)].slice(0, column - 1).join("")].join(
    "\n",
  ).length;
  text.setSelectionRange(at, at + 1);
  text.focus();
}

onSubmit(byId("start"), async () => {
  if (!byId("start-url").value.trim()) throw new Error("Give the address of a site");
  showCreated(await call("POST", "crawl", { body: configFromFields() }));
});

onSubmit(byId("config-form"), async () => {
  try {
    showCreated(await sendConfig());
    draft = "";
  } catch (error) {
    selectPlaceOf(error);
    throw error;
  }
});

onSubmit(byId("schedule-form"), async () => {
  const isOn = preset.value !== "off";
  const fields = isOn ? { cron_expression: cron.value } : {};
  if (!isOn && !edited.saved_configs.length) return;
  if (!edited.saved_configs.length && lacksSecrets(edited.config)) {
    throw new Error("The server did not keep this site's secrets. Save them under Config first.");
  }
  showCreated(await save(edited, { ...fields, cron_enabled: isOn }));
});

byId("site-add").addEventListener("click", addSite);
byId("config-open").addEventListener("click", () => {
  byId("start-dialog").close();
  editConfig(null, configFromFields());
});
text.addEventListener("input", () => edited || (draft = text.value));
cron.addEventListener("input", () => (preset.value = presetOf(cron.value)));
preset.addEventListener("change", () => {
  if (preset.value.includes("*")) cron.value = preset.value;
  showCron();
});
