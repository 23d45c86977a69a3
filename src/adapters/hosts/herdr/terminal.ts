import type { Config } from '../../../core/config/schema.ts';
import type { Place } from '../../../core/model/records/worker.ts';
import { createLocks } from '../../../core/util/locks.ts';
import { endTree, hasProcesses } from '../../processes.ts';
import type { Key, Pane, Terminal } from '../terminal/terminal.ts';
import { codeOf, type Herdr, HerdrError, NOT_RUNNING, unlessGone } from './client.ts';
import { dialectOf } from './dialect.ts';
import { namesFor, withFreeName } from './names.ts';
import { wrappedCommand, wrappedProcess, wrapperMark } from './pane-wrapper.ts';
import { closePane, openPane, seedMark } from './placement.ts';
import type { HerdrPane } from './schema.ts';
import { labelTab, showStatus } from './status.ts';
import { terminalWatcher } from './watcher.ts';

const PANE_CHANGED = "The worker's pane was closed, or herdr restarted and the pane now holds something else.";

export function herdrTerminal(herdr: Herdr, placement: Config['worker']['placement']): Terminal {
  const locks = createLocks();
  const watchTerminal = terminalWatcher(herdr);
  /** By terminal id, the names of workers that herdr will not name until it has recognised their agent. */
  const unnamed = new Map<string | undefined, string[]>();

  /** Pane ids are reused when herdr restarts, so only the terminal id says that a pane is still the worker's. */
  async function ownPane({ paneId, terminalId }: Place): Promise<HerdrPane | undefined> {
    const found = await herdr.call('pane.get', { pane_id: paneId }).catch(unlessGone);
    return found?.pane.terminal_id === terminalId ? found?.pane : undefined;
  }

  async function target(pane: Pane): Promise<{ pane_id: string }> {
    const own = await ownPane(pane);
    if (!own) throw new HerdrError(PANE_CHANGED);
    return { pane_id: own.pane_id };
  }

  const press = (to: { pane_id: string }, keys: Key[]): Promise<unknown> =>
    herdr.call('pane.send_keys', { ...to, keys: keys.map((key) => (key === 'escape' ? 'esc' : key)) });

  /** A failure is ignored, since a worker needs no name in herdr. */
  const giveName = ({ pane_id }: HerdrPane, names: string[]): Promise<unknown> =>
    withFreeName(names, (name) => herdr.call('agent.rename', { target: pane_id, name })).catch(() => {});

  const clearTabStatus = (pane: HerdrPane): Promise<void> => labelTab(herdr, pane).catch(() => {});

  return {
    term: 'xterm-256color',

    probe: async () => ({ available: true, ...(await herdr.call('ping')) }),

    async survey() {
      const [{ workspaces }, { agents }] = await Promise.all([herdr.call('workspace.list'), herdr.call('agent.list')]);
      return {
        workspaces: workspaces.map(({ workspace_id: id, label }) => ({ id, label })),
        agents: agents.map(({ pane_id, tab_id, workspace_id, agent, name, agent_status, agent_session }) => ({
          ...{ pane_id, tab_id, workspace_id, agent: agent ?? undefined, name: name ?? undefined },
          status: agent_status,
          session_id: (agent_session?.kind === 'id' && agent_session.value) || undefined,
        })),
      };
    },

    async open({ launch, argv, label, workspace }) {
      const names = namesFor(launch.worker);
      const occupant = { command: wrappedCommand(launch, argv), cwd: launch.worker.cwd, label, names };
      const dialect = await dialectOf(herdr);
      const pane_id = await locks(workspace, () =>
        openPane(herdr, dialect, { runId: launch.run.id, workspace, placement, occupant }),
      );
      try {
        const { pane } = await herdr.call('pane.get', { pane_id });
        const process = await wrappedProcess(launch);
        if (dialect.namesAnyPane) {
          await giveName(pane, names);
          // These versions put the name in place of the pane's label.
          await herdr.call('pane.rename', { pane_id, label }).catch(() => {});
        } else unnamed.set(pane.terminal_id, names);
        if (placement === 'pane') await clearTabStatus(pane);
        return { paneId: pane.pane_id, tabId: pane.tab_id, terminalId: pane.terminal_id, process };
      } catch (error) {
        await herdr.call('pane.close', { pane_id }).catch(() => {});
        throw error;
      }
    },

    watch: ({ terminalId = '' }, onLost, onSeen) =>
      watchTerminal(terminalId, (pane) => {
        const names = unnamed.get(terminalId);
        if (!pane) return onLost(PANE_CHANGED);
        onSeen({ paneId: pane.pane_id, tabId: pane.tab_id });
        if (names && pane.agent && unnamed.delete(terminalId)) void giveName(pane, names);
      }),

    async veto(pane, isStockAgent) {
      const own = await ownPane(pane);
      if (!own) return { reason: PANE_CHANGED, brief: true };
      const status = own.agent_status;
      if (status === 'idle' || status === 'done') return undefined;
      if (status === 'unknown' && !isStockAgent && !own.agent) return undefined;
      return { reason: `herdr shows it as ${status}.`, brief: status !== 'blocked' };
    },

    async show(pane, status) {
      const own = await ownPane(pane);
      if (own) await showStatus(herdr, own, status);
    },

    async focus(pane) {
      const own = await ownPane(pane);
      if (!own) throw new HerdrError(PANE_CHANGED);
      // The oldest versions have no `pane.focus`, and a client of 0.9 may not follow `tab.focus`.
      await herdr
        .call('pane.focus', { pane_id: own.pane_id })
        .catch((error) =>
          codeOf(error) === 'invalid_request' ? herdr.call('tab.focus', { tab_id: own.tab_id }) : Promise.reject(error),
        );
      return herdr.socket;
    },

    // Only `visible` is passive: the other sources may scroll the agent's own view.
    read: async ({ paneId }, format) =>
      (await herdr.call('pane.read', { pane_id: paneId, source: 'visible', format })).read.text,

    press: async (pane, keys) => void (await press(await target(pane), keys)),

    async submit(pane, line, keys) {
      const to = await target(pane);
      if (keys.length) await press(to, keys);
      await herdr.call('pane.send_input', { ...to, text: line });
      // Sent separately, because an agent may treat an Enter in the same write as part of the paste.
      await press(to, ['enter']);
    },

    async close({ id, place }) {
      unnamed.delete(place?.terminalId);
      try {
        const own = place && (await ownPane(place));
        // herdr closes a tab with its last pane. `tab.close` could take a pane that the user has only just added.
        if (own) await closePane(herdr, own).then(() => clearTabStatus(own));
      } catch (error) {
        // If herdr has quit and the pane's processes are gone, waiting for herdr would only block the queue.
        if (codeOf(error) !== NOT_RUNNING || (await hasProcesses(wrapperMark(id)))) throw error;
      }
      // A pane whose id was never learnt closes when its process ends.
      await Promise.all([wrapperMark(id), ...(place ? [] : [seedMark(id)])].map((mark) => endTree(mark, undefined)));
    },
  };
}
