import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { startBridge } from '../bridge.ts';
import { isRunning, sandbox } from '../sandbox.ts';
import { startHerdr } from './server.ts';

export const herdrError = (code) => ({ id: '', error: { code, message: 'injected' } });

/** A daemon with a scripted tier `t`, on a herdr where the user is looking at a workspace of their own. */
export async function inHerdr(protocol, settings = {}, { box = sandbox(), planted } = {}) {
  const herdr = await startHerdr(box, { protocol, planted });
  const { root_pane: mine } = await herdr.call('workspace.create', { label: 'mine', cwd: box.home, focus: true });
  const given = typeof settings === 'function' ? settings(box) : settings;
  const bridge = await startBridge({ tiers: { t: box.scripted('herdr') }, ...herdr.settings, ...given }, { box });
  box.onCleanup(() => Object.assign(herdr, { tamper: undefined }));
  const workers = join(box.state, 'workers');
  return {
    box,
    herdr,
    bridge,
    mine,
    /** Each tab, as its workspace's label, its own label and its number of panes. */
    async layout() {
      const [{ workspaces }, { tabs }] = [await herdr.call('workspace.list'), await herdr.call('tab.list')];
      const labelOf = (tab) => workspaces.find(({ workspace_id }) => workspace_id === tab.workspace_id)?.label;
      return tabs.map((tab) => `${labelOf(tab)}/${tab.label}/${tab.pane_count}`).sort();
    },
    focused: async () =>
      (await herdr.call('pane.list')).panes.filter((pane) => pane.focused).map((pane) => pane.pane_id),
    typed: () => herdr.requests.filter(({ method }) => /send|prompt/.test(method)),
    leftBehind: async () => ({
      sessions: (await bridge.get('/sessions')).body.sessions.length,
      panes: await herdr.panes(),
      folders: existsSync(workers) ? readdirSync(workers).length : 0,
      processes: box.journal('started').filter(isRunning).length,
    }),
    /** Changes every pane record that bridged is given. */
    rewritePanes(change) {
      herdr.tamper = ({ method }, forward) =>
        /^(pane\.(get|list)|agent\.list)$/.test(method) &&
        forward().then((reply) => {
          const { pane, panes, agents } = reply.result ?? {};
          for (const one of panes ?? agents ?? (pane ? [pane] : [])) Object.assign(one, change);
          return reply;
        });
    },
  };
}
