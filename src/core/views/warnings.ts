// The warnings that a brief answer must recognise in a task's `warning`.

import { sentences, someOf } from '../util/text.ts';

export const HELD = 'So it was not applied: read the diff, and apply it with bridge_apply.';
export const UNCHECKED = 'Nothing checked this change: the tier has no verify.';
export const CHANGED_NOTHING = 'The worker changed nothing.';

/** A brief answer never shortens these, so all of them together must fit in one. */
const CONCERNS = {
  tests: 'existing tests',
  check: 'what the check runs',
  later: 'files that run later',
  symlink: 'outward symlinks',
  outside: 'a submodule or outside files',
};

export type Concern = keyof typeof CONCERNS;

const CHANGED = 'The worker changed ';

/** Names every kind, and then the paths of each in the same order. It must come first in a warning. */
export function describeConcerns(concerns: Map<Concern, string[]>): string | undefined {
  const kinds = (Object.keys(CONCERNS) as Concern[]).filter((kind) => concerns.has(kind));
  if (kinds.length === 0) return undefined;
  const paths = kinds.map((kind) => someOf(concerns.get(kind) ?? []));
  return sentences(
    `${CHANGED}${kinds.map((kind) => CONCERNS[kind]).join(', ')} (${paths.join('; ')}).`,
    concerns.has('outside') && 'Only git can apply a submodule or files outside the project.',
  );
}

/** Takes apart a warning that begins with the sentence of `describeConcerns`. Any other is all `rest`. */
export function splitWarning(warning: string): { kinds: string; paths: string; rest: string } {
  const hasConcerns = Object.values(CONCERNS).some((words) => warning.startsWith(CHANGED + words));
  const [, kinds = '', paths = '', rest = warning] =
    (hasConcerns && /^(.*?) (\(.*?\)\.)(?: |$)(.*)/.exec(warning)) || [];
  return { kinds, paths, rest };
}
