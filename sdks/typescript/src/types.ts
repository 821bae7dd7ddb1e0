/** Short names for the types of schema.ts, which is generated from the server's contract. */

import type { components, operations } from "./schema.js";

export type Schemas = components["schemas"];
export type Query<Name extends keyof operations> = NonNullable<
  operations[Name]["parameters"]["query"]
>;

export type CrawlConfig = Schemas["CrawlConfig"];
export type CrawlOptions = Query<"crawl">;
export type Pipe = operations["analytics"]["parameters"]["path"]["pipe"];
export type JobStatus = Schemas["JobStatus"];
export type Page = Schemas["Page"];

/** The contract does not describe the fields that each type of event adds. */
export interface JobEvent {
  type: string;
  [field: string]: unknown;
}
