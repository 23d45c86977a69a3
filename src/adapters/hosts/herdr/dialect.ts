// All that differs between herdr's versions. Opening a tab, typing, reading and closing are the same on every one.
import type { Herdr } from './client.ts';
import { withFreeName } from './names.ts';
import type { HerdrWorkspace } from './schema.ts';

/** herdr 0.7.4, the last whose `agent.start` runs an argv. Later ones type into a shell, whose rc files would apply. */
const LAST_OLD_PROTOCOL = 16;

export interface PaneCommand {
  command: string[];
  cwd: string;
  label: string;
  /** The names to try, in order. */
  names: string[];
}

export interface Dialect {
  /** Runs the command in a new split of the workspace's active tab, and returns the pane's id. */
  split(workspace: HerdrWorkspace, occupant: PaneCommand): Promise<string>;
  /** Newer versions name a pane only once they have recognised an agent in it. */
  namesAnyPane: boolean;
}

/** A `tab_id` replaces that tab. */
export async function openTab(
  herdr: Herdr,
  where: { workspace_id: string } | { tab_id: string },
  { command, cwd, label }: PaneCommand,
): Promise<string> {
  const root = { type: 'pane', cwd, command, label };
  return (await herdr.call('layout.apply', { ...where, tab_label: label, focus: false, root })).layout.root.pane_id;
}

const direction = ({ pane_count }: HerdrWorkspace): string => (pane_count % 2 ? 'right' : 'down');

/** Asked anew for each worker, since herdr may have been upgraded. */
export async function dialectOf(herdr: Herdr): Promise<Dialect> {
  if ((await herdr.call('ping')).protocol <= LAST_OLD_PROTOCOL) {
    return {
      namesAnyPane: true,
      async split(workspace, { command: argv, cwd, names }) {
        const start = { argv, cwd, tab_id: workspace.active_tab_id, split: direction(workspace), focus: false };
        return (await withFreeName(names, (name) => herdr.call('agent.start', { ...start, name }))).agent.pane_id;
      },
    };
  }
  return {
    namesAnyPane: false,
    async split(workspace, occupant) {
      const pane_id = await openTab(herdr, { workspace_id: workspace.workspace_id }, occupant);
      const destination = { type: 'tab', tab_id: workspace.active_tab_id, split: direction(workspace) };
      // A worker that cannot be moved works just as well in its own tab.
      await herdr.call('pane.move', { pane_id, destination, focus: false }).catch(() => {});
      return pane_id;
    },
  };
}
