import type { Config } from '../../core/config.ts';
import type { Agent, Handle, Host, Input, Launch, Obstacle, RunContext } from '../../core/hosts.ts';
import type { Clock } from '../../core/ports.ts';
import { findLine, lineOf } from '../../core/prompts.ts';
import type { Place, ProcessId, Run } from '../../core/records.ts';
import { endTree, isAlive } from '../processes.ts';
import { removeLauncher, writeLauncher } from './launcher.ts';

export type Pane = Place & { paneId: string; process: ProcessId };

export interface PaneRequest {
  launch: Launch;
  argv: string[];
  label: string;
  workspace: string;
}

/** A terminal multiplexer. Its `write` and `submit` must reach only the process that `open` started. */
export interface Terminal extends Pick<Host, 'probe' | 'survey'> {
  /** The value of TERM that suits its panes. */
  term: string;
  open(request: PaneRequest): Promise<Pane>;
  read(pane: Pane): Promise<string>;
  write(pane: Pane, keys: string): Promise<void>;
  /** Presses `keys`, pastes `line`, and presses Enter. */
  submit(pane: Pane, line: string, keys: string): Promise<void>;
  close(run: Pick<Run, 'id' | 'place'>): Promise<void>;
}

const KEYS = { escape: '\x1b', 'ctrl+c': '\x03' };
/** Ctrl+E and Ctrl+U: a line editor and a plain terminal both empty the line on these. */
const ERASE_LINE = '\x05\x15';
const POLL_MS = 250;
/** An agent's status lags its hooks, so only this many idle readings in a row mean that its turn is over. */
const IDLE_POLLS = 4;

export function terminalHost(terminal: Terminal, config: Config, clock: Clock): Host {
  return {
    probe: terminal.probe,
    survey: terminal.survey,
    launcher: {
      mode: 'terminal',
      async start(launch, agent) {
        const argv = await writeLauncher(launch, await agent.prepare(launch, 'terminal'), terminal.term);
        const request = { launch, argv, label: labelOf(config, launch), workspace: config.worker.workspace };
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

function watchPane(terminal: Terminal, pane: Pane, agent: Agent, context: RunContext, clock: Clock): Handle {
  const { dir, report } = context;
  const { observer } = agent.terminal;
  // A screen can hold task text, so it is quoted only for a program that never got any.
  let prompted = context.run.ready === true;
  let idleAt: number[] = [];
  let watching = true;

  async function poll(): Promise<void> {
    if (!isAlive(pane.process)) {
      const screen = prompted ? '' : await terminal.read(pane).catch(() => '');
      const output = context.redact(screen).replace(/\s+/g, ' ').trim().slice(-600);
      return report({
        kind: 'exited',
        reason: `The worker's process ended.${output && ` Its screen said: ${output}`}`,
      });
    }
    const now = clock.now();
    idleAt = (await observer?.isIdle(dir)) ? [...idleAt, now].slice(-IDLE_POLLS) : [];
    if (watching && idleAt.length === IDLE_POLLS) report({ kind: 'seen_idle', since: idleAt.splice(0)[0] as number });
    if (watching) timer = setTimeout(poll, POLL_MS);
  }
  let timer = setTimeout(poll, POLL_MS);

  async function obstacle(): Promise<Obstacle | undefined> {
    if (!isAlive(pane.process)) return { reason: 'Its process has ended.', brief: true };
    if (!observer) return undefined;
    const idle = await observer.isIdle(dir);
    const box = observer.inputBox(await terminal.read(pane));
    if (box.kind === 'hidden') return { reason: 'Its input box is not on screen. A dialog may be open.' };
    if (idle === false) return { reason: 'It is busy with something of its own.', brief: true };
    if (box.text === '') return undefined;
    if (!findLine(box.text)?.alone) return { reason: 'A draft is in its input box. Send or delete it.' };
    // An interrupt puts our line back in the box. Each erasure takes one row of it.
    await terminal.write(pane, ERASE_LINE.repeat(16));
    return { reason: 'An old task line is in its input box.', brief: true };
  }

  const input: Input = {
    obstacle,
    async prompt(prompt) {
      prompted = true;
      // With no way to see a draft, the only way never to submit one is to erase it.
      await terminal.submit(pane, lineOf(prompt), observer ? '' : ERASE_LINE);
      if (!observer) report({ kind: 'turn_opened', generation: prompt.generation });
    },
    interrupt: () => terminal.write(pane, KEYS[agent.terminal.interruptKey]),
  };
  return {
    place: pane,
    input,
    async detach() {
      watching = false;
      clearTimeout(timer);
    },
  };
}
