export interface LineSplitter {
  push(chunk: Buffer): void;
  /** Emits a last line that has no newline. */
  flush(): void;
}

/** Cuts a byte stream into lines. One over the limit is reported at once as `undefined`, and none of it is kept. */
export function splitLines(maxBytes: number, onLine: (line: Buffer | undefined) => void): LineSplitter {
  let parts: Buffer[] = [];
  let size = 0;
  const add = (part: Buffer): void => {
    if (size > maxBytes) return;
    size += part.length;
    if (size <= maxBytes) return void parts.push(part);
    parts = [];
    onLine(undefined);
  };
  const flush = (): void => {
    const line = size > 0 && size <= maxBytes ? Buffer.concat(parts) : undefined;
    [parts, size] = [[], 0];
    if (line) onLine(line);
  };
  return {
    flush,
    push(chunk) {
      let start = 0;
      for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
        add(chunk.subarray(start, end));
        flush();
        start = end + 1;
      }
      if (start < chunk.length) add(chunk.subarray(start));
    },
  };
}
