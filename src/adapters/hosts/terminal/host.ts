import type { Config } from '../../../core/config/schema.ts';
import type { Clock } from '../../../core/ports/core.ts';
import type { Host } from '../../../core/ports/host.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { endTree, isAlive } from '../../processes.ts';
import { removeLauncher, writeLauncher } from '../launcher.ts';
import { watchPane } from './pane.ts';
import type { Pane, Terminal } from './terminal.ts';

export function terminalHost(terminal: Terminal, config: Config, clock: Clock): Host {
  return {
    probe: terminal.probe,
    survey: terminal.survey,
    focus: (place) => terminal.focus(place as Pane),
    launcher: {
      mode: 'terminal',
      async start(launch, agent) {
        const argv = await writeLauncher(launch, await agent.prepare(launch, 'terminal'), terminal.term);
        const workspace = launch.tier.workspace ?? config.worker.workspace;
        const request = { launch, argv, label: labelOf(config, launch), workspace };
        const pane = await terminal.open(request).catch(async (error) => {
          await removeLauncher(launch);
          throw error;
        });
        return watchPane(terminal, pane, agent, launch, clock);
      },
    },
    async adopt(context, agent) {
      const pane = context.run.place as Pane;
      terminal.adopt?.(pane);
      return agent && isAlive(pane.process) ? watchPane(terminal, pane, agent, context, clock) : undefined;
    },
    async release(run) {
      await endTree(run.id, run.place?.process);
      await terminal.close(run);
    },
  };
}

function labelOf(config: Config, { worker, tier }: Launch): string {
  const fields: Record<string, string> = {
    tier: tier.name,
    seq: String(worker.seq),
    name: worker.name,
    agent: tier.agent,
  };
  const label = config.worker.tab_label.replace(/\{(tier|seq|name|agent)\}/g, (_, field) => fields[field] ?? '');
  return label.replace(/\p{Cc}/gu, ' ');
}
