import type { Config } from '../../../core/config.ts';
import { RUN_VARIABLE } from '../../processes.ts';
import { codeOf, type Herdr } from './client.ts';
import { type Dialect, type Occupant, openTab } from './dialect.ts';

const TRIES = 3;

/** Marks the shell that a new workspace starts with, so that it can be found after a crash. */
export const seedMark = (runId: string): string => `seed-${runId}`;

export interface Placement {
  runId: string;
  workspace: string;
  placement: Config['worker']['placement'];
  occupant: Occupant;
}

/** Starts the occupant in the named workspace, which is made if need be, and gives its pane's id. */
export async function place(herdr: Herdr, dialect: Dialect, request: Placement, tries = TRIES): Promise<string> {
  const { workspace: label, placement, occupant } = request;
  const workspace = (await herdr.call('workspace.list')).workspaces.find((other) => other.label === label);
  if (!workspace) return openWorkspace(herdr, request);
  try {
    if (placement === 'pane') return await dialect.split(workspace, occupant);
    return await openTab(herdr, { workspace_id: workspace.workspace_id }, occupant);
  } catch (error) {
    // A workspace closes with its last pane, which may have been just now.
    if (tries > 1 && codeOf(error)?.endsWith('_not_found')) return place(herdr, dialect, request, tries - 1);
    throw error;
  }
}

async function openWorkspace(herdr: Herdr, { runId, workspace: label, occupant }: Placement): Promise<string> {
  const env = { [RUN_VARIABLE]: seedMark(runId) };
  const { root_pane: seed } = await herdr.call('workspace.create', { label, cwd: occupant.cwd, env, focus: false });
  return openTab(herdr, { tab_id: seed.tab_id }, occupant).catch(async (error) => {
    await herdr.call('pane.close', { pane_id: seed.pane_id }).catch(() => {});
    throw error;
  });
}
