// What the real Claude Code sends to its model, doing a job itself and delegating it.
import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { CLAUDE } from '../../test/contract/programs.ts';
import { startModel } from '../../test/support/model.ts';
import { asRatio, show } from '../support/figures.ts';
import { BUILT, LAST_RELEASE, newFolder, onCleanUp } from '../support/programs.ts';
import { newRepository } from '../support/repository.ts';
import { BOTCHED_FIX, JOBS, type Job } from './jobs.ts';
import { filesOf } from './project.ts';
import { delegating, delegatingInVain, delegatingUnchecked, doingItItself, type Script, worker } from './scripts.ts';

interface Call {
  bytes: number;
  /** The bytes at its start that the call before it had too. */
  cached: number;
}

type Request = { raw: string; body?: Record<string, unknown>; isWork?: boolean };

/** From call to call, the marks that ask for the cache move, and a marked text is spelt as a list of one block. */
function withoutMarks(key: string, value: unknown): unknown {
  if (key === 'content' && typeof value === 'string') return [{ type: 'text', text: value }];
  return key === 'cache_control' ? undefined : value;
}

/** A prompt cache covers a common start, in this order. */
const promptOf = ({ body: { tools, system, messages } = {} }: Request): Buffer =>
  Buffer.from(JSON.stringify([tools, system, messages], withoutMarks));

function callsOf(requests: Request[]): Call[] {
  let before: Buffer = Buffer.alloc(0);
  return requests
    .filter(({ body }) => body)
    .map((request) => {
      const prompt = promptOf(request);
      const differs = prompt.findIndex((byte, at) => byte !== before[at]);
      before = prompt;
      const bytes = Buffer.byteLength(request.raw);
      return { bytes, cached: differs > 0 ? bytes - (prompt.length - differs) : 0 };
    });
}

async function modelOf(script: Script): Promise<{ url: string; requests: Request[]; failure?: Error }> {
  const model = await startModel(({ raw, result }: Request & { result?: { text: string } }) => {
    // init asks the model for one tool call.
    if (raw.includes('Call the tool bridge_reply now')) return { tool: 'bridge_reply', input: { result: 'hello' } };
    try {
      return script.next(result?.text ?? '').value ?? { text: 'Done.' };
    } catch (failure) {
      Object.assign(model, { failure });
      return { text: 'Failed.' };
    }
  });
  onCleanUp(model.close);
  return model;
}

/** `init` is the release that writes the config. With none, the lead has no bridged at all. */
async function run(job: Job, lead: (folder: string) => Script, init?: string, work = job): Promise<Call[]> {
  const [folder, bin] = [newRepository(filesOf(Boolean(job.hasBug))), newFolder()];
  const [leadModel, workerModel] = [await modelOf(lead(folder)), await modelOf(worker(work))];
  symlinkSync(CLAUDE, join(bin, 'claude'));
  const env = {
    PATH: `${bin}:${dirname(process.execPath)}:/usr/bin:/bin`,
    HOME: newFolder(),
    ...{ HTTPS_PROXY: leadModel.url, HTTP_PROXY: leadModel.url, NO_PROXY: '127.0.0.1' },
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    // As with Anthropic's own API.
    ENABLE_TOOL_SEARCH: 'true',
  };
  // The guard would refuse a daemon that was started with these.
  const scripted = { ANTHROPIC_BASE_URL: leadModel.url, ANTHROPIC_AUTH_TOKEN: 'dummy-lead-token' };
  function exec(file: string, ...args: string[]): Promise<{ stdout: string }> {
    const running = promisify(execFile)(file, args, { cwd: folder, env: { ...env, ...(file === CLAUDE && scripted) } });
    running.child.stdin?.end();
    return running;
  }
  if (init) {
    await exec('node', init, 'init', '--base-url', workerModel.url, '--model', 'scripted', '--agent', 'builtin');
    await exec('node', BUILT, 'init', '--install', 'claude');
    await exec('node', BUILT, 'serve', '--detach', '--port', '0');
  }
  const allowed = ['--allowedTools', 'Read,Edit,Bash,mcp__bridged', '--permission-mode', 'dontAsk'];
  const { stdout } = await exec(CLAUDE, '-p', job.task, ...allowed).finally(() => exec('node', BUILT, 'down'));
  if (stdout.trim() !== job.result) throw leadModel.failure ?? new Error(`The lead said: ${stdout}`);

  await exec('npm', 'test');
  const edited = job.steps.flatMap((step) => ('edit' in step ? step.edit : []));
  const changed = (await exec('git', 'diff', '--name-only')).stdout.split('\n').filter(Boolean);
  if (changed.join() !== edited.join()) throw new Error(`The job changed ${changed.join(', ') || 'nothing'}.`);
  return callsOf(leadModel.requests);
}

const sumOf = (calls: Call[], field: keyof Call): number => calls.reduce((sum, call) => sum + call[field], 0);
const asKb = (bytes: number): string => `${(bytes / 1000).toFixed(1)} kB`;

function report(what: string, calls: Call[], alone: Call[]): void {
  const uncached = (some: Call[]): number => sumOf(some, 'bytes') - sumOf(some, 'cached');
  show(
    `  ${what}`,
    `${calls.length} calls`,
    `${asKb(sumOf(calls, 'bytes'))} (${asRatio(sumOf(calls, 'bytes'), sumOf(alone, 'bytes'))})`,
    `${asKb(uncached(calls))} of it uncached (${asRatio(uncached(calls), uncached(alone))})`,
  );
}

export async function leadCost(): Promise<void> {
  for (const [name, job] of Object.entries(JOBS)) {
    show(`${name}, of ${job.steps.length} steps`);
    const alone = await run(job, (folder) => doingItItself(job, folder));
    report('itself', alone, alone);
    report("the last release's config", await run(job, () => delegatingUnchecked(job), LAST_RELEASE), alone);
    const today = await run(job, () => delegating(job), BUILT);
    report("today's config", today, alone);
    if (job.hasBug)
      report(
        'a failed delegation, and then itself',
        await run(job, (folder) => delegatingInVain(job, folder), BUILT, BOTCHED_FIX),
        alone,
      );
    // A job of n steps takes the first n + 1 of these calls.
    const pays = alone.findIndex((_, steps) => sumOf(alone.slice(0, steps + 1), 'bytes') > sumOf(today, 'bytes'));
    show('  delegating sends fewer bytes from', `${pays} steps on`);
  }
}
