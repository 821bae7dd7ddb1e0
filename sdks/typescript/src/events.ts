import type { JobEvent } from "./types.js";

/** Each whole event of the server's stream with its id, until the stream ends or breaks. */
export async function* readEvents(
  stream: ReadableStream<Uint8Array>,
): AsyncGenerator<[number, JobEvent]> {
  const reader = stream.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  try {
    for (;;) {
      const chunk = await reader.read().catch(() => null);
      if (!chunk || chunk.done) return;
      const blocks = (rest + decoder.decode(chunk.value, { stream: true })).split("\n\n");
      rest = blocks.pop() ?? "";
      for (const block of blocks) {
        const [, id, data] = /^id: (\d+)\ndata: (.*)$/s.exec(block) ?? [];
        if (data) yield [Number(id), JSON.parse(data) as JobEvent];
      }
    }
  } finally {
    // This frees the connection if the caller left early. A broken stream rejects it.
    await reader.cancel().catch(() => null);
  }
}
