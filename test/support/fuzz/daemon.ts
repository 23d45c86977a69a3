import fc from 'fast-check';
import { expect } from 'vitest';
import { isJsonObject } from '../../../src/core/util/json.ts';
import { stopAllWorkers } from '../bridge.ts';
import { BRIDGED, serve, writeConfig } from '../process.ts';
import { propertyRuns } from '../property.ts';
import { OWNER_TOKEN, sandbox } from '../sandbox.ts';

export const HEAP_CAP = '--max-old-space-size=160';
const CASE_MS = 30_000;

/** A case that outlasts its deadline fails. Shrinking a hang would take for ever, so the first failure is reported. */
export const fuzz = (cases, [quick, long], run) =>
  fc.assert(fc.asyncProperty(cases, run), { ...propertyRuns(quick, long), timeout: CASE_MS, endOnFailure: true });

/** The daemon as a real process with a small heap. Its tiers are attached or scripted. */
export async function cappedDaemon(settings = {}, box = sandbox()) {
  const tiers = { remote: { host: 'attached', delegates_to: ['echo'] }, echo: box.scripted('headless') };
  writeConfig(box, { worker: { max: 2 }, default_tier: 'echo', tiers, ...settings });
  const daemon = await serve(box, { command: BRIDGED.toSpliced(1, 0, HEAP_CAP) });
  return {
    ...daemon,
    box,
    socketPath: (await daemon.get('/healthz')).body.socket,
    /** Ends a case: the daemon has logged no bug, still answers, and can stop its workers. */
    async expectWell() {
      await stopAllWorkers(daemon);
      const alarms = daemon.output.stderr
        .split('\n')
        .slice(0, -1)
        .filter((line) => !/^\{"level":"(info|warn)"/.test(line));
      expect(alarms).toEqual([]);
      daemon.output.stderr = daemon.output.stderr.slice(daemon.output.stderr.lastIndexOf('\n') + 1);
      expect((await daemon.get('/healthz')).status).toBe(200);
    },
  };
}

export const KNOWN = {
  task_id: ['<task>', '<task>', '<queued>'],
  task_ids: ['<task>', '<queued>'],
  taskId: ['<task>', '<queued>'],
  question_id: ['<question>'],
  session: ['<session>'],
  tier: ['remote', 'remote', 'echo'],
  target: ['echo'],
  path: ['bridged.yaml', ''],
  cwd: ['.'],
  workspace: ['.'],
  lines: ['1-2', '2-1', '1,999999999'],
  agent: ['claude'],
};

/** An attached worker with a task in hand, a question open, and another task queued. */
export async function scene(daemon) {
  const { session, token } = await daemon.spawn('remote');
  const [task, queued] = [await daemon.queue(session, 'in hand'), await daemon.queue(session, 'queued')];
  await daemon.as(token).inbox();
  const { body } = await daemon.as(token).post(`/tasks/${task}/questions`, { question: 'q', wait_s: 0 });
  return {
    tokens: { owner: OWNER_TOKEN, worker: token },
    names: { '<task>': task, '<queued>': queued, '<session>': session, '<question>': body.question_id },
  };
}

const PATHS = ['cwd', 'workspace', 'path'];

/** Keeps every path in the project folder. */
export function confined(value, project) {
  if (Array.isArray(value)) return value.map((inner) => confined(inner, project));
  if (!isJsonObject(value)) return value;
  const inside = (path) => `${project}/${path.replace(/\.+/g, '.')}`;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [
      key,
      PATHS.includes(key) && typeof inner === 'string' && inner ? inside(inner) : confined(inner, project),
    ]),
  );
}

/** Shortens a wait that would be granted, so that any call which lasts is a hang. */
export function impatient(input, schema) {
  if (!schema?.properties?.wait_s || !isJsonObject(input)) return input;
  const { wait_s = 50 } = input;
  const isGranted = typeof wait_s !== 'object' && wait_s > 0.01 && wait_s <= 3600;
  return isGranted ? { ...input, wait_s: 0.01 } : input;
}
