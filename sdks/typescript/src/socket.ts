/** The server's WebSocket, which carries the events of any number of jobs. */

import { UnavailableError } from "./errors.js";
import type { JobEvent, JobStatus } from "./types.js";

export type SocketMessage =
  | { type: "event"; job_id: string; id: number; event: JobEvent }
  | { type: "status"; job_id: string; status: JobStatus }
  | { type: "subscribed" | "unsubscribed"; job_id: string }
  | { type: "pong"; timestamp: number }
  | { type: "error"; message: string; code: string };

/** As much of the standard class as is used, which the `ws` package has too. */
export type WebSocketClass = new (url: string) => {
  onopen: ((event: any) => void) | null;
  onmessage: ((event: any) => void) | null;
  onerror: ((event: any) => void) | null;
  onclose: ((event: any) => void) | null;
  send(text: string): void;
  close(): void;
};

/** Read it with one `for await`. Leaving that loop closes the socket. */
export class JobSocket implements AsyncIterable<SocketMessage> {
  readonly #socket: InstanceType<WebSocketClass>;
  readonly #server: string;
  readonly #received: string[] = [];
  #state: "open" | "closed" | "broken" = "open";
  #wake = () => {};

  /** `server` is for messages, since `address` holds the key. */
  static open(kind: WebSocketClass, address: string, server: string): Promise<JobSocket> {
    const socket = new kind(address);
    const opened = new JobSocket(socket, server);
    return new Promise((resolve, reject) => {
      socket.onopen = () => resolve(opened);
      // The standard hides the status of a refused handshake.
      socket.onerror = () => {
        opened.#end("broken");
        reject(new UnavailableError(`cannot open a WebSocket to ${server}: is the key right?`));
      };
    });
  }

  private constructor(socket: InstanceType<WebSocketClass>, server: string) {
    this.#socket = socket;
    this.#server = server;
    socket.onmessage = ({ data }) => {
      this.#received.push(String(data));
      this.#wake();
    };
    socket.onclose = () => this.#end("broken");
  }

  /** From now on, or from after the event with that `id`: 0 is from the first. */
  subscribe(jobId: string, { after }: { after?: number } = {}): void {
    this.#send({ type: "subscribe", job_id: jobId, after });
  }

  unsubscribe(jobId: string): void {
    this.#send({ type: "unsubscribe", job_id: jobId });
  }

  getStatus(jobId: string): void {
    this.#send({ type: "get_status", job_id: jobId });
  }

  ping(): void {
    this.#send({ type: "ping" });
  }

  close(): void {
    this.#end("closed");
    this.#socket.close();
  }

  /** Throws UnavailableError after the last message, if it was the server that closed. */
  async *[Symbol.asyncIterator](): AsyncGenerator<SocketMessage> {
    try {
      while (this.#state === "open" || this.#received.length > 0) {
        if (this.#received.length === 0) await new Promise<void>((wake) => (this.#wake = wake));
        for (const text of this.#received.splice(0)) yield JSON.parse(text) as SocketMessage;
      }
      if (this.#state === "broken") throw this.#closedError();
    } finally {
      this.close();
    }
  }

  #send(message: Record<string, unknown>): void {
    if (this.#state !== "open") throw this.#closedError();
    this.#socket.send(JSON.stringify(message));
  }

  #end(state: "closed" | "broken"): void {
    if (this.#state === "open") this.#state = state;
    this.#wake();
  }

  #closedError(): UnavailableError {
    return new UnavailableError(`the WebSocket to ${this.#server} has closed`);
  }
}
