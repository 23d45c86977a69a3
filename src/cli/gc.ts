import type { Command } from 'commander';
import { keptUntilAsked } from '../core/policy/artifacts.ts';
import type { ArtifactView } from '../core/views/schemas.ts';
import { counted } from '../format.ts';
import { command } from './command.ts';
import { connectOrStart } from './detach.ts';
import { type JsonFlag, print, printJson, printTable, remark } from './output.ts';
import { shortId } from './task-ids.ts';

type Flags = JsonFlag & { dryRun?: true; pending?: true; unknown?: true };

const UNITS = ['B', 'kB', 'MB', 'GB', 'TB'];

function size(bytes: number): string {
  const rounded = Number(bytes.toPrecision(3));
  const power = Math.floor(Math.log10(Math.max(rounded, 1)) / 3);
  return `${rounded / 1000 ** power} ${UNITS[power]}`;
}

const total = (artifacts: ArtifactView[]): string =>
  `${counted(artifacts.length, 'item')}, ${size(artifacts.reduce((sum, { bytes = 0 }) => sum + bytes, 0))}`;

function show(artifacts: ArtifactView[], { dryRun, ...asked }: Flags): void {
  const hasRunners = new Set(artifacts.map(({ runner }) => runner)).size > 1;
  const table = (title: string, some: ArtifactView[], last: 'loses' | 'kept', heading: string): void => {
    if (some.length === 0) return;
    print(`${title} ${total(some)}:`);
    const rows = some.map((one) => [
      one.kind,
      shortId(one.task_id ?? ''),
      one.state,
      one.bytes === undefined ? '' : size(one.bytes),
      // The folder of an undo or a conversation is named after its task.
      [hasRunners && one.runner, (one.kind === 'branch' || one.kind === 'worktree' || !one.task_id) && one.name]
        .filter(Boolean)
        .join(': '),
      one[last] ?? '',
    ]);
    printTable(['Kind', 'Task', 'State', 'Size', 'Name', heading], rows);
  };
  const [gone, kept] = [artifacts.filter((one) => !one.kept), artifacts.filter((one) => one.kept)];
  table(dryRun ? 'Would remove' : 'Removed', gone, 'loses', 'What is lost');
  if (gone.length > 0 && kept.length > 0) print('');
  table(dryRun ? 'Would keep' : 'Kept', kept, 'kept', 'Because');
  for (const state of ['pending', 'unknown'] as const)
    if (!asked[state] && kept.some((one) => one.kept === keptUntilAsked(state)))
      remark(`\`bridged gc --${state}\` also removes what is ${state}. Add --dry-run to see what would be lost.`);
}

export const gcCommand = (): Command =>
  command('gc', 'list what old tasks have left behind, and remove what is applied or discarded')
    .option('-n, --dry-run', 'remove nothing')
    .option('--pending', 'also remove work that was neither applied nor discarded')
    .option('--unknown', 'also remove what belongs to no task that this daemon knows')
    .action(async (flags: Flags) => {
      const client = await connectOrStart();
      const input = { dry_run: flags.dryRun, pending: flags.pending, unknown: flags.unknown };
      const artifacts: ArtifactView[] = [];
      try {
        let after: string | undefined;
        do {
          const page = await client.gc({ ...input, after });
          artifacts.push(...page.artifacts);
          after = page.next;
        } while (after !== undefined);
      } finally {
        // If a page fails, the user must still learn what the earlier ones removed.
        if (flags.json) printJson({ artifacts });
        else show(artifacts, flags);
      }
      if (!flags.json && artifacts.length === 0) print('Tasks have left nothing behind.');
    });
