import type { Place, ProcessId, Run } from '../../../core/model/records/worker.ts';
import type { Host, Obstacle } from '../../../core/ports/host.ts';
import type { Launch } from '../../../core/ports/run.ts';
import type { Unsubscribe } from '../../../core/ports/store.ts';
import type { TaskStatus } from '../../../core/views/task-status.ts';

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
  /** Called for a pane that an earlier daemon opened. */
  adopt?(pane: Pane): void;
  show?(pane: Pane, status: TaskStatus): Promise<void>;
  focus(pane: Pane): Promise<string>;
  read(pane: Pane, format?: 'ansi'): Promise<string>;
  press(pane: Pane, keys: Key[]): Promise<void>;
  /** Presses `keys`, pastes `line`, and presses Enter. */
  submit(pane: Pane, line: string, keys: Key[]): Promise<void>;
  /** The multiplexer's own reason not to type. It never says that a worker is ready. A lost pane ends its run. */
  veto(pane: Pane, isStockAgent: boolean): Promise<(Obstacle & { isLost?: true }) | undefined>;
  /** For a multiplexer whose pane can move, or stop being the worker's, while the process lives. */
  watch?(
    pane: Pane,
    onLost: (reason: string) => void,
    onSeen: (at: Pick<Pane, 'paneId' | 'tabId'>) => void,
  ): Unsubscribe;
  close(run: Pick<Run, 'id' | 'place'>): Promise<void>;
}
