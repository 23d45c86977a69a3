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
    const encoding: string = { feff: 'utf-16be', fffe: 'utf-16le' }[mark] ?? 'utf-8';
    return new TextDecoder(encoding as 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
  }
}
