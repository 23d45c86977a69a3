// A task's status is only text in herdr. `pane.report_agent` would replace what herdr itself sees of the agent, which
// is what holds a prompt back from a dialog.
import { truncate } from '../../../core/util/text.ts';
import { TASK_STATES, type TaskStatus } from '../../../core/views/task-status.ts';
import type { Herdr } from './client.ts';
import type { HerdrPane } from './schema.ts';

/** A tab is as wide as its label. */
const TAB_TITLE_CHARS = 24;
const STATUS_IN_LABEL = new RegExp(` · (${TASK_STATES.join('|')}): .*$`);

/** Puts the status after the tab's own name, which the user may have changed. A tab of several panes shows none. */
export async function labelTab(herdr: Herdr, { tab_id }: HerdrPane, status?: TaskStatus): Promise<void> {
  const { tab } = await herdr.call('tab.get', { tab_id });
  const name = tab.label.replace(STATUS_IN_LABEL, '');
  const label =
    status && tab.pane_count === 1 ? `${name} · ${status.state}: ${truncate(status.title, TAB_TITLE_CHARS)}` : name;
  if (label !== tab.label) await herdr.call('tab.rename', { tab_id, label });
}

/** herdr draws a pane's title on its border, in a tab of several panes. */
export async function showStatus(herdr: Herdr, pane: HerdrPane, status: TaskStatus): Promise<void> {
  await labelTab(herdr, pane, status);
  const title = `${pane.label ? `${pane.label} · ` : ''}${status.state}: ${status.title}`;
  await herdr.call('pane.report_metadata', { pane_id: pane.pane_id, source: 'bridged', title });
}
