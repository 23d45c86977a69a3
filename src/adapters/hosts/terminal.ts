import type { Config } from '../../core/config.ts';
import type { Host, Launch, Obstacle } from '../../core/hosts.ts';
import type { Clock, Unsubscribe } from '../../core/ports.ts';
import type { Place, ProcessId, Run } from '../../core/records.ts';
import { endTree, isAlive } from '../processes.ts';
import { removeLauncher, writeLauncher } from './launcher.ts';
import { watchPane } from './pane.ts';

export type Pane = Place & { paneId: string; process: ProcessId };

export type Key = 'escape' | 'enter' | 'ctrl+c' | 'ctrl+e' | 'ctrl+u';

export interface PaneRequest {
  launch: Launch;
  argv: string[];
  label: string;
  workspace: string;
}

/** A terminal multiplexer. Its `press` and `submit` must reach only the process that `open` started. */
export interface Terminal extends Pick<Host, 'probe' | 'survey'> {
  /** The value of TERM that suits its panes. */
  term: string;
  open(request: PaneRequest): Promise<Pane>;
  focus(pane: Pane): Promise<string>;
  read(pane: Pane): Promise<string>;
  press(pane: Pane, keys: Key[]): Promise<void>;
  /** Presses `keys`, pastes `line`, and presses Enter. */
  submit(pane: Pane, line: string, keys: Key[]): Promise<void>;
  /** The multiplexer's own reason not to type. It never says that a worker is ready. */
  veto?(pane: Pane, isStockAgent: boolean): Promise<Obstacle | undefined>;
  /** For a multiplexer whose pane can move, or stop being the worker's, while the process lives. */
  watch?(
    pane: Pane,
    onLost: (reason: string) => void,
    onSeen: (at: Pick<Pane, 'paneId' | 'tabId'>) => void,
  ): Unsubscribe;
  close(run: Pick<Run, 'id' | 'place'>): Promise<void>;
}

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
