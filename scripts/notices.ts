import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

function noticeOf(folder: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice)/i.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`==== ${name} ${version} (${license})`, ...texts].join('\n\n');
}

/**
 * The MCP SDK's files hold copies of other packages, marked by `#region` comments, but not their licences. Those packages
 * are devDependencies for that reason alone.
 */
const copiedInto = (file: string): string[] =>
  readFileSync(file, 'utf8').match(/(?<=^\/\/#region \S*\/\.pnpm\/[^/]+\/)node_modules\/\S+/gm) ?? [];

/** Returns the licences of the packages that these files come from. */
export function noticesOf(files: string[]): string {
  const sources = [...files, ...files.filter(existsSync).flatMap(copiedInto)];
  const folders = new Set(sources.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  return `${['The bundles in this folder include these packages.', ...[...folders].sort().map(noticeOf)].join('\n\n')}\n`;
}
