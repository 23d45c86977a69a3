import type { Launch } from '../../../core/ports/run.ts';
import { readProjectSettings } from '../conventions/settings.ts';
import { CONFIGS } from './project-plugins.ts';

type Action = 'allow' | 'deny';

/** By tool, and then by pattern. The last entry that matches decides. */
export type Permissions = Record<string, Record<string, Action>>;

const entriesOf = (value: unknown): [string, unknown][] =>
  typeof value === 'string' ? [['*', value]] : Object.entries(Object(value));

/**
 * The `permission` of the project's own config. What it allows is kept, as the exceptions to its denials. That grants
 * nothing, since bridged's plugin still asks the daemon about each call.
 */
export async function projectDenials(launch: Launch): Promise<Permissions> {
  const permissions: Permissions = {};
  for (const { settings } of await readProjectSettings(launch, CONFIGS)) {
    for (const [tool, rules] of entriesOf(settings.permission)) {
      const actions = entriesOf(rules).map(([pattern, action]) => [pattern, action === 'deny' ? 'deny' : 'allow']);
      permissions[tool] = { ...permissions[tool], ...Object.fromEntries(actions) };
    }
  }
  return permissions;
}
