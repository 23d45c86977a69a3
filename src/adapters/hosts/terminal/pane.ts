import type { Agent } from '../../../core/ports/agent.ts';
import type { Clock } from '../../../core/ports/core.ts';
import type { Handle, Input, Obstacle } from '../../../core/ports/host.ts';
import type { RunContext } from '../../../core/ports/run.ts';
import { findLine, lineOf } from '../../../core/views/prompts.ts';
import { isAlive } from '../../processes.ts';
import { onPollTick } from './poll-timer.ts';
import { statusWriter } from './status-writer.ts';
import type { Key, Pane, Terminal } from './terminal.ts';

/** A line editor and a plain terminal both empty the line on these. */
const ERASE_LINE: Key[] = ['ctrl+e', 'ctrl+u'];
/** A pane that has been idle for a while is polled only once in this many ticks. */
const RESTING_TICKS = 4;
/** An agent's status and screen lag its hooks, so a reading counts only after this many equal ones in a row. */
const STEADY_POLLS = 4;

/** Watches a running program's pane, and types prompts into it. */
export function watchPane(terminal: Terminal, pane: Pane, agent: Agent, context: RunContext, clock: Clock): Handle {
  const { dir, report } = context;
  const { observer } = agent.terminal;
  // A screen can hold task text, so it is quoted only if the program was never prompted.
  let prompted = context.run.ready === true;
  let idleAt: number[] = [];
  /** The generation of the line that was typed last, until it is known to have left the input box. */
  let typed: number | undefined;
  let watching = true;
  let isResting = false;
  let isPolling = false;
  const status = observer?.watch(dir);

  async function isIdle(): Promise<boolean | undefined> {
    const { idle, failed } = (await status?.()) ?? {};
    if (failed) report({ kind: 'turn_ended', ...failed });
    return idle;
  }

  /** An Enter that comes right after a paste can be swallowed. Only the Enter is ever repeated, and only on our line. */
  async function enterAgain(): Promise<boolean> {
    const generation = typed;
    const box = observer?.inputBox(await terminal.read(pane));
    const line = box?.kind === 'text' ? findLine(box.text) : undefined;
    const isStuck = line?.alone && line.generation === generation && !(await terminal.veto(pane, true));
    if (typed !== generation) return false;
    typed = undefined;
    if (isStuck) await terminal.press(pane, ['enter']);
    return isStuck === true;
  }

  async function poll(): Promise<void> {
    if (!isAlive(pane.process)) {
      stopPolling();
      const screen = prompted ? '' : await terminal.read(pane).catch(() => '');
      const output = context.redact(screen).replace(/\s+/g, ' ').trim().slice(-600);
      return report({
        kind: 'exited',
        reason: `The worker's process ended.${output && ` Its screen said: ${output}`}`,
      });
    }
    const now = clock.now();
    idleAt = (await isIdle()) ? [...idleAt, now].slice(-STEADY_POLLS) : [];
    if (idleAt.length === 0) isResting = prompted && !observer;
    if (watching && idleAt.length === STEADY_POLLS) {
      const [since = now] = idleAt.splice(0);
      isResting = typed === undefined;
      if (isResting || !(await enterAgain().catch(() => false))) report({ kind: 'seen_idle', since });
    }
  }
  // Polls in real time, not on the injected clock, because it watches a real process.
  const stopPolling = onPollTick(async (count) => {
    if (isPolling || (isResting && count % RESTING_TICKS !== 0)) return;
    isPolling = true;
    await poll();
    isPolling = false;
  });
  const unwatch = terminal.watch?.(
    pane,
    (reason) => report({ kind: 'exited', reason }),
    (at) => {
      if (at.paneId !== pane.paneId || at.tabId !== pane.tabId)
        report({ kind: 'moved', place: { ...Object.assign(pane, at) } });
    },
  );

  async function obstacle(): Promise<Obstacle | undefined> {
    if (!isAlive(pane.process)) return { reason: 'Its process has ended.', brief: true };
    const veto = await terminal.veto(pane, observer !== undefined);
    if (veto?.isLost) report({ kind: 'exited', reason: veto.reason });
    if (veto || !observer) return veto;
    const idle = await isIdle();
    const box = observer.inputBox(await terminal.read(pane));
    if (box.kind === 'hidden') return { reason: 'Its input box is not on screen. A dialog may be open.' };
    if (idle === false) return { reason: 'It is busy with something of its own.', brief: true };
    if (box.text === '' || observer.isHint?.(await terminal.read(pane, 'ansi'))) return undefined;
    if (!findLine(box.text)?.alone) return { reason: 'A draft is in its input box. Send or delete it.' };
    // An interrupt puts our line back in the box. Each erasure takes one row of it.
    await terminal.press(pane, Array.from({ length: 16 }, () => ERASE_LINE).flat());
    return { reason: 'An old task line is in its input box.', brief: true };
  }

  const input: Input = {
    obstacle,
    async prompt(prompt) {
      prompted = true;
      try {
        // With no way to see a draft, the only way never to submit one is to erase it.
        await terminal.submit(pane, lineOf(prompt), observer ? [] : ERASE_LINE);
      } finally {
        [typed, idleAt, isResting] = [prompt.generation, [], false];
      }
      if (!observer) report({ kind: 'turn_opened', generation: prompt.generation });
    },
    interrupt() {
      [typed, idleAt, isResting] = [undefined, [], false];
      return terminal.press(pane, [agent.terminal.interruptKey]);
    },
  };
  const { show } = terminal;
  const writer = show && statusWriter((taskStatus) => show(pane, taskStatus));
  return {
    place: pane,
    input,
    show: writer?.show,
    async detach() {
      watching = false;
      stopPolling();
      unwatch?.();
      writer?.stop();
    },
  };
}
