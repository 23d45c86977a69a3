// A delegation's conversation outlives its worker, in a folder named after its task, for a follow-up to resume.

import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { AgentName, Tier } from '../../core/config/schema.ts';
import type { Worker } from '../../core/model/records/worker.ts';
import { type ConversationRules, mayResume } from '../../core/policy/limits.ts';
import { REASONING_FILE } from '../../core/ports/run.ts';
import { taskOrArchived } from '../../core/state/history.ts';
import { KEYS } from '../../core/state/keys.ts';
import { readerOf } from '../../core/state/transaction.ts';
import { dirOf, type RunnerDeps } from '../deps.ts';
import { removeFolder } from '../remove-folder.ts';
import { agentDirOf } from '../sandbox/agent.ts';
import { copyFiles, plainFilesIn } from './files.ts';

const MANIFEST = 'conversation.json';
const AGENT_FILES = 'agent';
/** Names the one worker that may resume a conversation which its program keeps. */
const CLAIM = 'claim';

export interface Manifest {
  id: string;
  agent: AgentName;
  rules: ConversationRules;
  cwd: string;
  /** `name` is that of its folder. */
  worktree?: { name: string; origin: string };
  /** Relative to the agent's folder. */
  files: string[];
}

export const storedDirOf = ({ conversationsDir }: RunnerDeps, taskId: string): string => join(conversationsDir, taskId);

const agentFilesOf = (dir: string, { sandbox }: ConversationRules): string => (sandbox ? agentDirOf(dir) : dir);

/** Some servers refuse a history that lacks the reasoning which they sent with it. */
const copyReasoning = (from: string, to: string): Promise<void> =>
  copyFiles(from, to, existsSync(join(from, REASONING_FILE)) ? [REASONING_FILE] : []);

/** Returns nothing if this runner has stored no conversation for the task that the worker continues. */
export async function manifestFor(deps: RunnerDeps, { job }: Worker): Promise<Manifest | undefined> {
  if (!job?.resumes || (await readerOf(deps.core).get(KEYS.delegation(job.resumes)))?.runner !== deps.name)
    return undefined;
  return readFile(join(storedDirOf(deps, job.resumes), MANIFEST), 'utf8')
    .then(JSON.parse)
    .catch(() => undefined);
}

async function store(deps: RunnerDeps, dir: string, manifest: Omit<Manifest, 'files'>, to: string): Promise<void> {
  const from = agentFilesOf(dir, manifest.rules);
  const where = deps.agents[manifest.agent].conversation;
  const found = where ? await plainFilesIn(from, where.folder) : [];
  const files = found.filter((path) => where?.includes(basename(path), manifest.id));
  if (where && files.length === 0) return;
  // In the worker's folder, so that half a copy is deleted with that.
  const draft = join(dir, 'conversation-draft');
  await removeFolder(draft);
  for (const folder of [draft, deps.conversationsDir]) await mkdir(folder, { recursive: true, mode: 0o700 });
  await copyFiles(from, join(draft, AGENT_FILES), files);
  await copyReasoning(dir, draft);
  await writeFile(join(draft, MANIFEST), JSON.stringify({ ...manifest, files }), { mode: 0o600 });
  await rename(draft, to);
}

/** Called once the worker's processes have ended, and before its folder is deleted. Only the store's failures are thrown. */
export async function storeConversation(deps: RunnerDeps, worker: Worker): Promise<void> {
  const { job, conversation, agent, cwd, worktree: own } = worker;
  // A follow-up that was never prompted holds nothing of its own task.
  if (!job?.taskId || !conversation?.resumable || !agent || worker.generation === 0) return;
  const reader = readerOf(deps.core);
  const task = await taskOrArchived(reader, job.taskId);
  const to = storedDirOf(deps, job.taskId);
  // After a crash the copy may be there already, and the worker's folder half deleted.
  if (task?.workerId === worker.id && !existsSync(to)) {
    const { sandbox, deny_read, permissions } = worker.rules;
    const worktree = own && { name: basename(own.path), origin: own.origin };
    const manifest = { id: conversation.id, agent, rules: { sandbox, deny_read, permissions }, cwd, worktree };
    await store(deps, dirOf(deps, worker), manifest, to).catch((error) =>
      deps.core.log.warn({ task_id: task.id, err: error }, 'could not store a conversation'),
    );
  }
  // If the task has left the history by now, nothing else will delete the copy.
  if (!(await reader.get(KEYS.delegation(job.taskId)))) await removeFolder(to);
}

async function claim(from: string, worker: Worker): Promise<boolean> {
  await writeFile(join(from, CLAIM), worker.id, { flag: 'wx', mode: 0o600 }).catch(() => {});
  return (await readFile(join(from, CLAIM), 'utf8')) === worker.id;
}

/** Before a follow-up's first start, copies the stored conversation into its folder. Returns the id to resume, if any. */
export async function restoreConversation(
  deps: RunnerDeps,
  worker: Worker,
  agent: Tier['agent'],
  rules: ConversationRules,
): Promise<string | undefined> {
  const { job } = worker;
  if (!job?.resumes || job.restored || worker.starts > 0 || worker.generation > 0) return undefined;
  const [from, dir] = [storedDirOf(deps, job.resumes), dirOf(deps, worker)];
  // A crash may have left half a copy.
  await removeFolder(dir);
  const manifest = await manifestFor(deps, worker);
  const where = deps.agents[agent].conversation;
  if (manifest?.agent !== agent || !mayResume(manifest.rules, rules)) return undefined;
  if (where?.needsSameCwd && manifest.cwd !== worker.cwd) return undefined;
  try {
    // Such a conversation cannot be copied, and two follow-ups would each see the other's turns.
    if (!where && !(await claim(from, worker))) return undefined;
    await copyFiles(join(from, AGENT_FILES), agentFilesOf(dir, rules), manifest.files);
    await copyReasoning(from, dir);
    return manifest.id;
  } catch (error) {
    deps.core.log.warn({ session: worker.name, err: error }, 'could not restore a conversation');
    await removeFolder(dir);
    return undefined;
  }
}
