import { readFileSync } from 'node:fs';
import type { Config } from '../../core/config/schema.ts';
import { messageOf } from '../../core/util/errors.ts';
import { readConfig } from './yaml.ts';

/** Also returns the exact bytes that were read. */
export function loadConfigFile(path: string): { config: Config; bytes: Buffer } {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new Error(`Cannot read the config ${path}: ${messageOf(error)}`);
  }
  return { config: readConfig(decode(bytes, path), path), bytes };
}

function decode(bytes: Buffer, path: string): string {
  const mark = bytes.subarray(0, 2).toString('hex');
  try {
    if (mark === 'feff') return new TextDecoder('utf-16le', { fatal: true }).decode(bytes.swap16());
    return new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
  }
}
