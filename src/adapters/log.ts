import { renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import pino from 'pino';
import type { Config } from '../core/config/schema.ts';
import { redact } from '../core/policy/secrets.ts';
import type { Log } from '../core/ports/core.ts';

const ROTATE_BYTES = 16 * 1024 * 1024;

/** JSON lines, on standard error and in `<dir>/bridged.log`. A log that cannot be written never stops the daemon. */
export function createLog(level: Config['log_level'], dir: string | undefined, secrets: string[]): Log {
  const streams: pino.StreamEntry[] = [
    { level, stream: pino.destination({ dest: 2, sync: true }).on('error', () => {}) },
  ];
  let failure: unknown;
  try {
    if (dir) streams.push({ level, stream: rotatingFile(join(dir, 'bridged.log')) });
  } catch (error) {
    failure = error;
  }
  const formatters = { level: (label: string) => ({ level: label }) };
  // An error from an agent or a host can quote anything.
  const quoted = (secret: string): string => JSON.stringify(secret.trim()).slice(1, -1);
  const hooks = { streamWrite: (line: string) => secrets.map(quoted).reduce(redact, line) };
  const log = pino(
    { level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters, hooks },
    pino.multistream(streams),
  );
  if (failure) log.warn({ err: failure }, 'cannot write the log file');
  return log;
}

function rotatingFile(path: string): pino.DestinationStream {
  const file = pino
    .destination({ dest: path, mkdir: true, mode: 0o600, sync: true, maxLength: 1 << 20 })
    .on('error', () => {});
  let size = statSync(path).size;
  return {
    write(line) {
      size += line.length;
      if (size > ROTATE_BYTES) {
        size = 0;
        try {
          renameSync(path, `${path}.1`);
          file.reopen();
        } catch {}
      }
      file.write(line);
    },
  };
}
