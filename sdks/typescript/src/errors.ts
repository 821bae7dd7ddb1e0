import type { JobStatus } from "./types.js";

export class ScrapixError extends Error {
  override name = "ScrapixError";
}

/** The server gave no answer. */
export class UnavailableError extends ScrapixError {
  override name = "UnavailableError";
}

/** The server answered with an error. */
export class ApiError extends ScrapixError {
  override name = "ApiError";

  constructor(
    message: string,
    readonly status: number,
    readonly code: string,
  ) {
    super(message);
  }
}

/** A job that was waited for has failed or was cancelled. */
export class JobError extends ScrapixError {
  override name = "JobError";

  constructor(readonly job: JobStatus) {
    super(job.error_message ?? `job ${job.job_id} was cancelled`);
  }
}
