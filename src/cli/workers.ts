import type { Command } from 'commander';
import type { SessionView } from '../core/views/schemas.ts';
import { providerLine } from '../format.ts';
import { command, tierOption } from './command.ts';
import { connect } from './connection.ts';
import { connectOrStart } from './detach.ts';
import { type JsonFlag, print, printJson, printTable } from './output.ts';
import { pathFor } from './project.ts';
import { shortId } from './task-ids.ts';

export function showSessions(sessions: SessionView[]): void {
  const rows = sessions.map((one) => [
    one.session,
    one.tier,
    one.host ?? '',
    one.guarded === false ? 'unguarded' : providerLine(one),
    shortId(one.current_task ?? ''),
    String(one.queued),
    one.reason ? `${one.state}: ${one.reason}` : one.state,
  ]);
  if (rows.length) printTable(['Session', 'Tier', 'Host', 'Provider', 'Task', 'Queued', 'State'], rows);
  else print('There are no workers.');
}

export const psCommand = (): Command =>
  command('ps', 'list the workers').action(async ({ json }: JsonFlag) => {
    const listed = await connect().client.workers();
    if (json) printJson(listed);
    else showSessions(listed.sessions);
  });

export const spawnCommand = (): Command =>
  command('spawn', "start a standing worker, and print its name (and an attached one's token)")
    .usage('[options] <tier>')
    .argument('[tier]')
    .addOption(tierOption())
    .option('--name <name>', 'default: a new one')
    .option('--cwd <folder>', 'default: the project folder')
    .action(async (first: string | undefined, flags: JsonFlag & { tier?: string; name?: string; cwd?: string }) => {
      const { tier = first, name, cwd, json } = flags;
      if (tier === undefined || (first ?? tier) !== tier)
        throw new Error('Name one tier, as in `bridged spawn coder --name helper`.');
      const spawned = await (await connectOrStart()).spawn({ tier, name, cwd: cwd && pathFor(cwd) });
      if (json) printJson(spawned);
      else print([spawned.session, spawned.token].filter(Boolean).join('\n'));
    });

export const stopCommand = (): Command =>
  command('stop', 'stop workers, and cancel their unfinished tasks')
    .argument('<session...>')
    .action(async (sessions: string[], { json }: JsonFlag) => {
      const { client } = connect();
      for (const session of sessions) await client.stop({ session });
      if (json) printJson({ stopped: sessions });
      else print(`Stopped ${sessions.join(', ')}.`);
    });
