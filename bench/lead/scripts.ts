// Turns a job into what each scripted model says. A generator is sent the text that came of its last step.
import { join } from 'node:path';
import type { Job, Step } from './jobs.ts';

type Say = { text: string } | { tool: string; input: object };
export type Script = Generator<Say, void, string>;

const bash = (command: string): Say => ({ tool: 'Bash', input: { command } });
const bridged = (tool: string, input: object): Say => ({ tool: `mcp__bridged__bridge_${tool}`, input });

function inClaudeCode(step: Step, folder: string): Say {
  if ('search' in step) return bash(`grep -rn '${step.search}' src test`);
  if ('read' in step) return { tool: 'Read', input: { file_path: join(folder, step.read) } };
  if ('test' in step) return bash('npm test');
  return { tool: 'Edit', input: { file_path: join(folder, step.edit), old_string: step.from, new_string: step.to } };
}

function inBuiltinAgent(step: Step): Say {
  if ('search' in step) return { tool: 'search', input: { pattern: step.search } };
  if ('read' in step) return { tool: 'read_file', input: { path: step.read } };
  if ('test' in step) return { tool: 'run_command', input: { command: ['npm', 'test'] } };
  return { tool: 'edit_file', input: { path: step.edit, old: step.from, new: step.to } };
}

export function* worker({ steps, result, citations }: Job): Script {
  for (const step of steps) yield inBuiltinAgent(step);
  // A reply whose check fails comes back, and is given again.
  for (;;) {
    yield { tool: 'bridge_reply', input: { result, citations } };
    yield { text: 'Done.' };
  }
}

export function* doingItItself({ steps, result }: Job, folder: string): Script {
  for (const step of steps) yield inClaudeCode(step, folder);
  yield { text: result };
}

/** Such a tier's worker can run no command, and its answer has no diff, so the lead runs the tests and reads the diff. */
export function* delegatingUnchecked({ task, result, citations }: Job): Script {
  const answer = JSON.parse(yield bridged('delegate', { target: 'coder', task }));
  if (answer.result !== result) throw new Error(`The delegation failed: ${JSON.stringify(answer)}`);
  if (!citations) yield bash('npm test && git diff');
  yield { text: result };
}

export function* delegating({ task, result, citations }: Job): Script {
  const answer = yield bridged('delegate', { target: citations ? 'reader' : 'coder', task });
  if (!answer.startsWith('done')) throw new Error(`The delegation did not end as scripted: ${answer}`);
  yield { text: result };
}

export function* delegatingInVain(job: Job, folder: string): Script {
  const answer = yield bridged('delegate', { target: 'coder', task: job.task });
  if (!answer.includes('verification_failed')) throw new Error(`The delegation did not fail: ${answer}`);
  yield* doingItItself(job, folder);
}
