import { spawn } from 'node:child_process';
import type { Project } from '../adapters/config/places.ts';

/** The words that run this very program again. */
export const ownCommand = (): string[] => [process.execPath, ...process.execArgv, process.argv[1] as string];

/** Starts `serve` as a process that outlives this one. Gives what it printed, once it is ready. */
export function serveDetached({ folder, env }: Project, flags: string[]): Promise<string> {
  const [file = '', ...args] = ownCommand();
  const child = spawn(file, [...args, 'serve', ...flags], {
    cwd: folder,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let [said, complained] = ['', ''];
  return new Promise((resolve, reject) => {
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      complained += text;
    });
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      said += text;
      if (!/listening on/.test(said) || !said.endsWith('\n')) return;
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      child.unref();
      resolve(said.trimEnd());
    });
    child.on('error', reject).on('close', () => reject(new Error(complained.replace(/^(.*\n)?bridged: /s, '').trim())));
  });
}
