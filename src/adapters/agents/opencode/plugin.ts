import { join } from 'node:path';
import type { Launch } from '../../../core/ports/run.ts';
import { clientSource, pathsSource } from '../hook-scripts.ts';
import { opencodeHooks } from './hooks.ts';

/** These would wait for a person, or call the model uncounted. */
const PERMISSIONS = { '*': 'allow', question: 'deny', task: 'deny', plan_enter: 'deny', plan_exit: 'deny' };

export const spendingOf = (dir: string): string => join(dir, 'spending');

/**
 * Puts each tool call to bridged, and notes what each model call cost. OpenCode's own requests would not do: they miss
 * a command like `> file`, and their denial carries no reason. Over ACP it tells only the cost of a turn's last call.
 */
export const pluginSource = ({ worker, dir }: Launch, xdg: Record<string, string>): string => String.raw`
${clientSource('opencode', opencodeHooks)}
${pathsSource(worker.cwd)}
import { appendFileSync } from 'node:fs';
const XDG = ${JSON.stringify(xdg)};
const SPENDING = ${JSON.stringify(join(spendingOf(dir), 'calls.jsonl'))};
const record = (line) => appendFileSync(SPENDING, JSON.stringify({ at: new Date().toISOString(), ...line }) + '\n');

function requestOf(tool, args) {
  const what = tool + ' ' + JSON.stringify(args);
  if (/^(bridge_bridge_\w+|todowrite|skill|invalid)$/.test(tool)) return undefined;
  if (tool === 'bash') {
    const move = isInside(absolute(args.workdir ?? '.')) ? '' : 'cd ' + JSON.stringify(args.workdir) + ' && ';
    return { kind: 'command', command: move + args.command };
  }
  if (['read', 'glob', 'grep'].includes(tool)) {
    const path = absolute((tool === 'read' ? args.filePath : args.path) ?? '.');
    // It keeps the whole of a long output there.
    const isOutput = isInside(path, false, XDG.XDG_DATA_HOME + '/opencode/tool-output');
    return { kind: 'read', insideFolder: isOutput || isInside(path), what };
  }
  if (!['write', 'edit', 'apply_patch'].includes(tool)) return { kind: 'other', what };
  const paths = tool === 'apply_patch' ? patchedBy(args.patchText) : [args.filePath];
  return { kind: 'edit', insideFolder: paths.length > 0 && paths.every((path) => isInside(absolute(path), true)), what };
}

let usedTools = false;
export const bridged = async () => ({
  // The config denies every tool, so that none runs unless this plugin has loaded.
  async config(config) {
    config.permission = ${JSON.stringify(PERMISSIONS)};
  },
  async 'tool.execute.before'({ tool }, { args }) {
    usedTools = true;
    const request = requestOf(tool, args);
    const verdict = request && (await ask({ kind: 'permission', request }));
    if (verdict && !verdict.allow) throw new Error(verdict.reason);
  },
  // Commands such as git are to find the user's own settings.
  async 'shell.env'(_, { env }) {
    for (const name of Object.keys(XDG)) env[name] = '';
  },
  async 'chat.message'(_, { parts }) {
    usedTools = false;
    record({ prompt: parts[0]?.text?.slice(0, 100) ?? '' });
  },
  async 'chat.params'() {
    if (!usedTools) return;
    usedTools = false;
    if ((await tell({ kind: 'model_call' })).kind === 'halt') throw new Error('bridged: the task has used all its turns.');
  },
  async event({ event }) {
    const { type, id, tokens } = event.properties?.part ?? {};
    if (type !== 'step-finish') return;
    record({ call: id, input: tokens.input + tokens.cache.read + tokens.cache.write, output: tokens.output + tokens.reasoning });
  },
});
`;
