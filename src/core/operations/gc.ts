// Lists and removes what old tasks have left behind. Each runner does that for its own disk, a page at a time.

import * as v from 'valibot';
import { callRunner } from '../services/runner-rpc.ts';
import { liveRunners, noRunner } from '../services/runners.ts';
import type { ArtifactsView } from '../views/schemas.ts';
import { OWNER, operation } from './operation.ts';

const flag = (description: string): v.OptionalSchema<v.GenericSchema<boolean>, undefined> =>
  v.optional(v.pipe(v.boolean(), v.description(description)));

/** A runner's name, and that runner's own cursor. */
const cursor = v.pipe(v.string(), v.maxLength(5000), v.regex(/^[\w.-]+:/, "must be an earlier page's `next`"));

export const gc = operation(
  OWNER,
  {
    dry_run: flag('Remove nothing.'),
    pending: flag('Also remove work that was neither applied nor discarded.'),
    unknown: flag('Also remove what belongs to no task that the store knows.'),
    after: v.optional(cursor),
  },
  async ({ core }, { dry_run, pending, unknown, after = ':' }): Promise<ArtifactsView> => {
    const live = (await liveRunners(core)).map(({ name }) => name).sort();
    if (live.length === 0) throw noRunner();
    const [from = '', ...rest] = after.split(':');
    const [runner, following] = live.filter((name) => name >= from);
    if (runner === undefined) return { artifacts: [] };
    const page = await callRunner(core, runner, {
      kind: 'gc',
      dryRun: dry_run,
      pending,
      unknown,
      after: runner === from ? rest.join(':') : '',
    });
    return { artifacts: page.artifacts, next: page.next ? `${runner}:${page.next}` : following && `${following}:` };
  },
);
