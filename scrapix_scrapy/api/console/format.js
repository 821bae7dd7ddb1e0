// Numbers, times and jobs in words.

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return `${count(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Only the path, if the URL is on the site where the job began. */
export function urlInJob(url, job) {
  const origin = job.start_urls[0].split("/", 3).join("/");
  return url.startsWith(`${origin}/`) ? url.slice(origin.length) : url;
}

export function jobName({ start_urls: [first, ...others] }) {
  const name = first.replace(/^https?:\/\//, "").replace(/^([^/]*)\/$/, "$1");
  return name + (others.length ? ` and ${count(others.length)} more` : "");
}
