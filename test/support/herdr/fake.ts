import { spawn } from 'node:child_process';
import { serveLines } from './wire.ts';

const DIGITS = '123456789ABCDEFGHJKMNPQRSTVWXYZ0';
const counter = (n) => (n > 0 ? counter(Math.floor((n - 1) / 32)) + DIGITS[(n - 1) % 32] : '');
const fail = (code, message = code) => {
  throw { code, message };
};

/**
 * herdr as far as bridged and the suites use it. Panes run real processes, on pipes with a small line discipline. The
 * same suites run against the real one, which is what keeps this honest.
 */
export function fakeHerdr(path, protocol, env) {
  const isOld = protocol <= 16;
  const subscribers = new Set();
  let [workspaces, tabs, panes] = [[], [], []];
  let made = 0;
  let focus;
  let server;

  const emit = (event) => {
    for (const socket of subscribers) socket.write(`${JSON.stringify({ event, data: { type: event } })}\n`);
  };
  const finder = (kind, all) => (id) => all().find((one) => one[`${kind}_id`] === id) ?? fail(`${kind}_not_found`);
  const [workspaceOf, tabOf, paneOf] = [
    finder('workspace', () => workspaces),
    finder('tab', () => tabs),
    finder('pane', () => panes),
  ];
  const within = (key, id) => panes.filter((pane) => pane[key] === id);
  const signal = (pane, name) => {
    try {
      process.kill(-pane.child.pid, name);
    } catch {}
  };
  const isAgent = (pane) => pane.name || pane.agent || (isOld && pane.command);
  const view = ({ child, screen, line, command, ...pane }) => ({
    ...pane,
    focused: focus === pane.workspace_id && workspaceOf(focus).active_tab_id === pane.tab_id,
  });

  function prune() {
    tabs = tabs.filter((tab) => within('tab_id', tab.tab_id).length);
    workspaces = workspaces.filter((workspace) => within('workspace_id', workspace.workspace_id).length);
    for (const workspace of workspaces) {
      const own = tabs.filter((tab) => tab.workspace_id === workspace.workspace_id).map((tab) => tab.tab_id);
      if (!own.includes(workspace.active_tab_id)) workspace.active_tab_id = own[0];
    }
    if (!workspaces.some(({ workspace_id }) => workspace_id === focus)) focus = workspaces[0]?.workspace_id;
  }

  function remove(pane, event) {
    panes = panes.filter((other) => other !== pane);
    signal(pane, 'SIGKILL');
    prune();
    emit(event);
  }

  function run(pane, { command, cwd, env: more }) {
    const [file, ...args] = command ?? ['/bin/sh'];
    const child = spawn(file, args, { cwd, env: { ...env, ...more, HERDR_PANE_ID: pane.pane_id }, detached: true });
    Object.assign(pane, { child, command, screen: '', line: '', terminal_id: `term_${crypto.randomUUID()}` });
    Object.assign(pane, { agent: undefined, agent_status: 'unknown' });
    for (const output of [child.stdout, child.stderr]) output.on('data', (data) => (pane.screen += data));
    child.stdin.on('error', () => {});
    child.on('exit', () => pane.child === child && panes.includes(pane) && remove(pane, 'pane_exited'));
    return pane;
  }

  function addPane({ tab_id, workspace_id }, options) {
    const pane_id = `${workspace_id}:p${counter(++workspaceOf(workspace_id).panesMade)}`;
    panes.push(
      run({ pane_id, tab_id, workspace_id, name: options.name, label: options.label ?? options.name }, options),
    );
    return panes.at(-1);
  }

  function addTab(workspace, label) {
    const { workspace_id } = workspace;
    tabs.push({ tab_id: `${workspace_id}:t${counter(++workspace.tabsMade)}`, workspace_id, label: label ?? '1' });
    workspace.active_tab_id ??= tabs.at(-1).tab_id;
    return tabs.at(-1);
  }

  function claim(name) {
    if (!isOld && !/^[a-z][a-z0-9_-]{0,31}$/.test(name)) fail('invalid_agent_name');
    return panes.some((pane) => pane.name === name) ? fail('agent_name_taken') : name;
  }

  const keys = {
    enter(pane) {
      pane.child.stdin.write(`${pane.line}\n`);
      pane.line = '';
    },
    'ctrl+c': (pane) => signal(pane, 'SIGINT'),
    'ctrl+u': (pane) => Object.assign(pane, { line: '' }),
    'ctrl+e': () => {},
    esc: () => {},
  };
  const version = { 14: '0.7.0', 16: '0.7.4', 17: '0.7.5', 20: '0.8.2' }[protocol];
  const methods = {
    ping: () => ({ version, protocol, capabilities: null }),
    'workspace.list': () => ({
      workspaces: workspaces.map((workspace) => ({
        ...workspace,
        focused: focus === workspace.workspace_id,
        pane_count: within('workspace_id', workspace.workspace_id).length,
      })),
    }),
    'workspace.create'(params) {
      const workspace = { workspace_id: `w${counter(++made)}`, label: params.label, tabsMade: 0, panesMade: 0 };
      workspaces.push(workspace);
      if (params.focus || !focus) focus = workspace.workspace_id;
      return { workspace, root_pane: view(addPane(addTab(workspace), params)) };
    },
    'workspace.focus'({ workspace_id }) {
      focus = workspaceOf(workspace_id).workspace_id;
    },
    'tab.focus'({ tab_id }) {
      focus = tabOf(tab_id).workspace_id;
      workspaceOf(focus).active_tab_id = tab_id;
    },
    'tab.get': ({ tab_id }) => ({ tab: { ...tabOf(tab_id), pane_count: within('tab_id', tab_id).length } }),
    'tab.rename'({ tab_id, label }) {
      tabOf(tab_id).label = label;
    },
    'pane.focus': ({ pane_id }) => methods['tab.focus'](paneOf(pane_id)),
    'pane.report_metadata'({ pane_id, source, title }) {
      paneOf(pane_id).title = source && title ? title : fail('invalid_metadata_request');
    },
    'layout.apply'({ workspace_id = focus, tab_id, tab_label, root, focus: focusing }) {
      const workspace = workspaceOf(tab_id ? tabOf(tab_id).workspace_id : workspace_id);
      const pane = addPane(addTab(workspace, tab_label), root);
      for (const old of tab_id ? within('tab_id', tab_id) : []) remove(old, 'tab_closed');
      if (focusing) [focus, workspace.active_tab_id] = [pane.workspace_id, pane.tab_id];
      return { layout: { tab_id: pane.tab_id, root: { type: 'pane', pane_id: pane.pane_id } } };
    },
    'tab.list': () => ({ tabs: tabs.map((tab) => ({ ...tab, pane_count: within('tab_id', tab.tab_id).length })) }),
    'pane.list': () => ({ panes: panes.map(view) }),
    'pane.get': ({ pane_id }) => ({ pane: view(paneOf(pane_id)) }),
    'pane.read': ({ pane_id, source }) =>
      source ? { read: { text: paneOf(pane_id).screen + paneOf(pane_id).line } } : fail('invalid_request'),
    'pane.split': (params) => ({ pane: view(addPane(paneOf(params.target_pane_id), params)) }),
    'pane.move'({ pane_id, destination }) {
      const [pane, { tab_id, workspace_id }] = [paneOf(pane_id), tabOf(destination.tab_id)];
      if (workspace_id !== pane.workspace_id)
        pane.pane_id = `${workspace_id}:p${counter(++workspaceOf(workspace_id).panesMade)}`;
      Object.assign(pane, { tab_id, workspace_id });
      prune();
    },
    'pane.close'({ pane_id }) {
      const [count, at] = [workspaces.length, workspaces.indexOf(workspaceOf(paneOf(pane_id).workspace_id))];
      remove(paneOf(pane_id), 'pane_closed');
      if (protocol < 20 && workspaces.length < count) focus = (workspaces[at] ?? workspaces.at(-1))?.workspace_id;
    },
    'pane.send_input'({ pane_id, text }) {
      paneOf(pane_id).line += text;
    },
    'pane.send_keys'({ pane_id, keys: names }) {
      for (const press of names.map((name) => keys[name] ?? fail('invalid_key'))) press(paneOf(pane_id));
    },
    'pane.report_agent'({ pane_id, agent, state }) {
      Object.assign(paneOf(pane_id), { agent, agent_status: state });
      emit('pane_agent_detected');
    },
    'agent.list': () => ({ agents: panes.filter(isAgent).map(view) }),
    'agent.rename'({ target, name }) {
      const pane = panes.find((pane) => pane.pane_id === target && (isOld || isAgent(pane))) ?? fail('agent_not_found');
      if (pane.name !== name) pane.name = claim(name);
      if (isOld) pane.label = name;
    },
    'pane.rename'({ pane_id, label }) {
      paneOf(pane_id).label = label;
    },
    'agent.start'({ name, argv, tab_id, ...options }) {
      if (!isOld || !argv) fail('invalid_request', 'invalid request: missing field');
      const tab = tabs.find((tab) => tab.tab_id === tab_id) ?? fail('agent_placement_not_found');
      return { agent: view(addPane(tab, { ...options, command: argv, name: claim(name) })) };
    },
  };

  function answer(line, socket) {
    let id = '';
    try {
      const request = JSON.parse(line);
      if (typeof request.id !== 'string' || !request.params) fail('invalid_request');
      if (request.method === 'events.subscribe') {
        subscribers.add(socket.on('close', () => subscribers.delete(socket)));
        return socket.write(`${JSON.stringify({ id: request.id, result: { type: 'subscription_started' } })}\n`);
      }
      const method = methods[request.method] ?? fail('invalid_request', 'invalid request: unknown variant');
      id = request.id;
      socket.end(`${JSON.stringify({ id, result: { type: 'ok', ...method(request.params) } })}\n`);
    } catch ({ code = 'invalid_request', message }) {
      socket.end(`${JSON.stringify({ id: code === 'invalid_request' ? '' : id, error: { code, message } })}\n`);
    }
  }

  return {
    /** Saved panes come back under their old ids, as shells in new terminals. */
    async start() {
      for (const pane of panes) run(pane, {});
      server = await serveLines(path, answer);
    },
    async stop() {
      await server.close();
      for (const pane of panes) {
        signal(pane, 'SIGKILL');
        pane.child = undefined;
      }
    },
  };
}
