import { createReadStream, existsSync } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { basename, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { FileReference } from '../../core/model/records/delegation.ts';
import { BridgeError } from '../../core/util/errors.ts';
import { readReference } from '../../core/util/file-references.ts';
import { matcherOf } from '../../core/util/globs.ts';
import { parseOpenRanges } from '../../core/util/line-ranges.ts';
import type { RunnerDeps } from '../deps.ts';

const ONE_FILE = 'Name one file at a time, with any lines as in "a.txt:10-40".';

/** Returns the references with paths relative to `cwd`, or throws why one cannot be used. */
export async function resolveContext(
  deps: RunnerDeps,
  cwd: string,
  { context: given, awaitsFiles }: { context: FileReference[]; awaitsFiles?: true },
  denyRead: string[] | undefined,
): Promise<FileReference[]> {
  const context: FileReference[] = [];
  for (const reference of given)
    context.push(await (awaitsFiles ? placeReference : checkReference)(cwd, respelt(deps, cwd, reference)));
  if (denyRead && context.length > 0) await refuseDenied(deps, cwd, context, denyRead);
  return context;
}

/** A path may come with its lines, as in `@a.txt#L10-L20`. */
function respelt({ env }: RunnerDeps, folder: string, given: FileReference): FileReference {
  const { path, lines } = readReference(given.path, (one) => existsSync(resolve(folder, one)), env.HOME);
  const differs = (one: string, other: string): boolean =>
    JSON.stringify(parseOpenRanges(one)) !== JSON.stringify(parseOpenRanges(other));
  if (!lines || !given.lines || !differs(lines, given.lines)) return { ...given, path, lines: given.lines || lines };
  const message = `\`context\`: ${JSON.stringify(given.path)} names other lines than \`lines\`, ${JSON.stringify(given.lines)}.`;
  throw new BridgeError('invalid_request', message, 'Give them once.');
}

/** For a file that need not exist yet, or may be about to change. */
async function placeReference(folder: string, reference: FileReference): Promise<FileReference> {
  const whole = resolve(folder, reference.path);
  const path = relative(folder, await realpath(whole).catch(() => whole));
  if (path.split(sep)[0] !== '..') return { ...reference, path };
  throw new BridgeError(
    'invalid_request',
    `\`context\`: ${JSON.stringify(reference.path)} leads out of the project, or out of \`cwd\`.`,
  );
}

async function refuseDenied(deps: RunnerDeps, cwd: string, context: FileReference[], globs: string[]): Promise<void> {
  const { prefix, projectPrefix } = await deps
    .git()
    .locate(cwd)
    .catch(async () => ({ prefix: relative(await realpath(deps.projectFolder), cwd), projectPrefix: '' }));
  const matches = matcherOf(globs);
  for (const { path } of context) {
    const fromRoot = join(prefix, path);
    if (!matches(fromRoot) && !matches(relative(projectPrefix, fromRoot))) continue;
    const message = `\`context\`: ${JSON.stringify(path)} is under the tier's deny_read, so the worker may not read it.`;
    throw new BridgeError('invalid_request', message, 'Leave it out, or use another tier.');
  }
}

/** Returns the reference with a path relative to the folder, which is also valid in a worktree of that folder. */
async function checkReference(folder: string, reference: FileReference): Promise<FileReference> {
  const { path, lines } = reference;
  const refusal = (problem: string, hint?: string): BridgeError =>
    new BridgeError('invalid_request', `\`context\`: ${JSON.stringify(path)} ${problem}.`, hint);
  const real = await realpath(isAbsolute(path) ? path : folder + sep + path).catch(() => undefined);
  if (!real) throw refusal('does not exist', /[:#*,(]/.test(basename(path)) ? ONE_FILE : undefined);
  const inside = relative(folder, real);
  if (inside.split(sep)[0] === '..') throw refusal('leads out of the project, or out of `cwd`');
  if (!(await stat(real)).isFile()) throw refusal('is not a file');

  const ranges = lines ? parseOpenRanges(lines) : [];
  if (!ranges) throw refusal(`has the bad range ${JSON.stringify(lines)}; write it like "10-40"`);
  const wanted = ranges.reduce((most, { last }) => Math.max(most, last), 0);
  const count = wanted && (await countLines(real, wanted).catch(() => Promise.reject(refusal('cannot be read'))));
  if (count < wanted) throw refusal(`has ${count} lines, so the range ${lines} is past its end`);
  return { ...reference, path: inside };
}

/** Stops reading once there are `enough`. */
async function countLines(path: string, enough: number): Promise<number> {
  let [count, endsOpen] = [0, false];
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) count++;
    endsOpen = chunk.at(-1) !== 10;
    if (count >= enough) break;
  }
  return count + Number(endsOpen);
}
