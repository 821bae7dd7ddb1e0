export { Client, type ClientOptions, type WaitOptions } from "./client.js";
export { ApiError, JobError, ScrapixError, UnavailableError } from "./errors.js";
export type * from "./types.js";
