import { createParser } from 'eventsource-parser';
import { messageOf } from '../../core/util/errors.ts';
import { brokenAnswer, GatewayError, wordsOf } from './failure.ts';
import { jsonIn } from './json.ts';

export interface ServerEvent {
  event?: string;
  data: string;
}

const MOST_CHARS = 32 * 1024 * 1024;

function checkSize(chars: number): void {
  if (chars > MOST_CHARS) throw brokenAnswer('The gateway sent an event or a JSON body of more than 32 MiB.');
}

async function* readText({ body }: Response): AsyncGenerator<string> {
  if (!body) return;
  const reader = body.getReader();
  const decoder = new TextDecoder();
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      yield decoder.decode(read.value, { stream: true });
    }
  } catch (error) {
    throw brokenAnswer(
      `The connection dropped during the answer: ${messageOf((error as Error | null)?.cause ?? error)}`,
    );
  } finally {
    reader.cancel().catch(() => {});
  }
}

/**
 * A gateway's server-sent events. Plain JSON, as the whole body or between events, comes with `event: 'json'`. The
 * content type is ignored, since servers get it wrong. A body that is neither, such as a web page, is `no_route`.
 */
export async function* readEvents(response: Response): AsyncGenerator<ServerEvent> {
  const ready: ServerEvent[] = [];
  let otherLines = '';
  let hasEvents = false;

  function takeJson(): void {
    const data = otherLines.trim();
    otherLines = '';
    if (!/^[{[]/.test(data)) return;
    if (!jsonIn(data)) throw brokenAnswer('The gateway sent JSON that is cut short or malformed.');
    ready.push({ event: 'json', data });
  }

  const parser = createParser({
    maxBufferSize: MOST_CHARS,
    onEvent({ event, data }) {
      checkSize(data.length);
      takeJson();
      hasEvents = true;
      ready.push(event ? { event, data } : { data });
    },
    onError({ type, field, value = '', line }) {
      if (type === 'max-buffer-size-exceeded') checkSize(Number.POSITIVE_INFINITY);
      // Older builds of llama.cpp send `error:` in place of `data:`.
      if (field === 'error') ready.push({ event: 'error', data: value });
      else if (type === 'unknown-field') otherLines += `${line}\n`;
      checkSize(otherLines.length - 1);
    },
  });

  for await (const text of readText(response)) {
    parser.feed(text);
    yield* ready.splice(0);
  }
  parser.feed('\n\n');
  const rest = otherLines.trim();
  takeJson();
  // A stream that is cut in its first field's name is a broken stream, not a page.
  if (!hasEvents && ready.length === 0 && !['data', 'event', 'id', 'retry'].some((name) => name.startsWith(rest))) {
    throw new GatewayError({ kind: 'no_route', words: `The answer is not a model's: ${wordsOf(rest)}` });
  }
  yield* ready;
}
