// Only the fields that bridged uses. Others are ignored, and a status is any text, so a newer herdr still reads.
import * as v from 'valibot';

const id = v.pipe(v.string(), v.nonEmpty());
const whole = v.pipe(v.number(), v.safeInteger());
const text = v.nullish(v.string());

const Pane = v.object({
  pane_id: id,
  terminal_id: id,
  tab_id: id,
  workspace_id: id,
  agent: text,
  name: text,
  label: text,
  agent_status: v.optional(v.string(), 'unknown'),
  agent_session: v.nullish(v.object({ kind: text, value: text })),
});
const Workspace = v.object({
  workspace_id: id,
  label: v.string(),
  active_tab_id: id,
  pane_count: whole,
  focused: v.optional(v.boolean()),
});
const Ok = v.object({});

export const RESULTS = {
  ping: v.object({ version: v.string(), protocol: whole }),
  'workspace.list': v.object({ workspaces: v.array(Workspace) }),
  'workspace.create': v.object({ root_pane: Pane }),
  'workspace.focus': Ok,
  'tab.get': v.object({ tab: v.object({ label: v.string(), pane_count: whole }) }),
  'tab.rename': Ok,
  'tab.focus': Ok,
  'layout.apply': v.object({ layout: v.object({ root: v.object({ pane_id: id }) }) }),
  'pane.list': v.object({ panes: v.array(Pane) }),
  'pane.get': v.object({ pane: Pane }),
  'pane.read': v.object({ read: v.object({ text: v.string() }) }),
  'pane.focus': Ok,
  'pane.rename': Ok,
  'pane.report_metadata': Ok,
  'pane.move': Ok,
  'pane.close': Ok,
  'pane.send_input': Ok,
  'pane.send_keys': Ok,
  'agent.list': v.object({ agents: v.array(Pane) }),
  'agent.start': v.object({ agent: Pane }),
  'agent.rename': Ok,
};

/** Every version of herdr knows these. An unknown event would fail the whole subscription. */
export const EVENTS = ['pane.exited', 'pane.closed', 'pane.agent_detected', 'tab.closed', 'workspace.closed'];

/** The id is not checked, because herdr leaves it empty in some errors. */
export const Reply = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    result: v.optional(v.unknown()),
    error: v.nullish(v.object({ code: v.string(), message: v.optional(v.string(), '') })),
  }),
);

export type Method = keyof typeof RESULTS;
export type Result<M extends Method> = v.InferOutput<(typeof RESULTS)[M]>;
export type HerdrPane = v.InferOutput<typeof Pane>;
export type HerdrWorkspace = v.InferOutput<typeof Workspace>;
