// What the leads' installers need alike.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export const readOr = (path: string, otherwise: string): string =>
  existsSync(path) ? readFileSync(path, 'utf8') : otherwise;
export const kept = (where: string): string => `${where} has an entry named bridged already, which was left as it is.`;

export function save(path: string, text: string): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return `Added bridged to ${path}.`;
}
