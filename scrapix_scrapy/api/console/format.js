// Numbers, times, URLs and jobs in words.

const KINDS = {
  crawl: "Crawl",
  refresh: "Refresh",
  rollback: "Rollback",
  reextract: "Re-extraction",
  batch: "Batch",
  extract: "Extraction",
};
/** The server's messages are also the command's. Here a button stands for each flag. */
const FLAGS = [
  [/(run again|crawl) with --force(?! to)/, "confirm it on the job's page"],
  [/(crawl with|use) --retry-failed/, "retry it from the job's page"],
  [/go on with --resume/, "continue from the job's page"],
];
const UNITS = Object.entries({ day: 86_400, hour: 3600, minute: 60 });

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Unless it starts with a config key or a file's name. */
export const capitalised = (text) =>
  /^[a-z]+[ ,]/.test(`${text} `) ? text[0].toUpperCase() + text.slice(1) : text;

export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return `${count(bytes / 1000 ** power)}\u00a0${["B", "kB", "MB", "GB"][power]}`;
}

export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function fromNow(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return seconds > 0 ? "within a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / length), unit);
}

/** With the letters of other scripts decoded. Characters that are unseen or reorder text are not. */
export function readable(text) {
  return text.replace(/(%[89a-f][0-9a-f])+/gi, (run) => {
    try {
      return decodeURIComponent(run).replace(/(?!\u200c)[\p{C}\p{Z}]/gu, encodeURIComponent);
    } catch {
      return run;
    }
  });
}

/** A message of the server's, as the console shows it. */
export const sentence = (text) =>
  capitalised(FLAGS.reduce((said, pair) => said.replace(...pair), readable(text)));

/** Only the path, if the URL is on the host where the job began. */
export function shortUrl(url, job) {
  const origin = job.start_urls[0].split("/", 3).join("/");
  return readable(url.startsWith(`${origin}/`) ? url.slice(origin.length) : url);
}

export function siteName({ start_urls: [first, ...others] }) {
  const name = readable(first.replace(/^https?:\/\//, "").replace(/\/$/, ""));
  return name + (others.length ? ` and ${count(others.length)} more` : "");
}

export const jobName = (job) => `${KINDS[job.kind]} ${job.job_id.slice(0, 8)}`;
