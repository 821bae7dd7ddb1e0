export { Client, type ClientOptions, type WaitOptions } from "./client.js";
export { ApiError, JobError, ScrapixError, UnavailableError } from "./errors.js";
export type { JobSocket, SocketMessage } from "./socket.js";
export type * from "./types.js";
