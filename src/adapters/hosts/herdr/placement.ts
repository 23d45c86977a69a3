import type { Config } from '../../../core/config/schema.ts';
import { RUN_VARIABLE } from '../../processes.ts';
import { codeOf, type Herdr, unlessGone } from './client.ts';
import { type Dialect, openTab, type PaneCommand } from './dialect.ts';
import type { HerdrPane, HerdrWorkspace } from './schema.ts';

const TRIES = 3;

/** Marks the shell that a new workspace starts with, so that it can be found after a crash. */
export const seedMark = (runId: string): string => `seed-${runId}`;

export interface Placement {
  runId: string;
  workspace: string;
  placement: Config['worker']['placement'];
  occupant: PaneCommand;
}

/** Starts the occupant in the named workspace, which is created if need be, and returns its pane's id. */
export async function openPane(herdr: Herdr, dialect: Dialect, request: Placement, tries = TRIES): Promise<string> {
  const { workspace: label, placement, occupant } = request;
  const workspace = (await herdr.call('workspace.list')).workspaces.find((other) => other.label === label);
  if (!workspace) return openWorkspace(herdr, request);
  try {
    if (placement === 'pane') return await dialect.split(workspace, occupant);
    return await openTab(herdr, { workspace_id: workspace.workspace_id }, occupant);
  } catch (error) {
    // A workspace closes with its last pane, which may have been just now.
    if (tries > 1 && codeOf(error)?.endsWith('_not_found')) return openPane(herdr, dialect, request, tries - 1);
    throw error;
  }
}

async function openWorkspace(herdr: Herdr, { runId, workspace: label, occupant }: Placement): Promise<string> {
  const env = { [RUN_VARIABLE]: seedMark(runId) };
  const { root_pane: seed } = await herdr.call('workspace.create', { label, cwd: occupant.cwd, env, focus: false });
  return openTab(herdr, { tab_id: seed.tab_id }, occupant).catch(async (error) => {
    await closePane(herdr, seed).catch(() => {});
    throw error;
  });
}

/** Before 0.8, herdr moves the focus to a neighbour when any workspace closes, so this restores the focus. */
export async function closePane(herdr: Herdr, { pane_id, workspace_id }: HerdrPane): Promise<void> {
  const list = async (): Promise<HerdrWorkspace[]> =>
    (await herdr.call('workspace.list').catch(() => undefined))?.workspaces ?? [];
  const before = await list();
  await herdr.call('pane.close', { pane_id }).catch(unlessGone);
  const watched = before.find(({ focused }) => focused)?.workspace_id;
  if (!before.some((one) => one.workspace_id === workspace_id && one.pane_count === 1)) return;
  if ((await list()).some((one) => one.workspace_id === watched && !one.focused)) {
    await herdr.call('workspace.focus', { workspace_id: watched }).catch(() => {});
  }
}
