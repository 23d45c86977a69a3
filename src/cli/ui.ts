import { spawn } from 'node:child_process';
import type { Command } from 'commander';
import { platform } from '../adapters/platform/index.ts';
import { command } from './command.ts';
import { connectOrStart } from './detach.ts';
import { type JsonFlag, print, printJson, remark } from './output.ts';
import { pastTaskIdOf } from './task-ids.ts';

export const uiCommand = (): Command =>
  command('ui', 'open the web page, through a link that is good once')
    .argument('[task]', "open this task's own page")
    .option('--no-open', 'only print the link')
    .action(async (task: string | undefined, { open, json }: JsonFlag & { open: boolean }) => {
      const client = await connectOrStart();
      const shown = task && (await client.pastTask({ task_id: await pastTaskIdOf(client, task) }));
      const link = await client.link();
      if (shown) link.url = link.url.replace('#', `?task=${shown.task_id}#`);
      if (json) return printJson(link);
      print(link.url);
      const program = open && /^https?:/.test(link.url) && (process.env.BROWSER || platform.browser(process.env));
      if (!program) return;
      spawn(program, [link.url], { detached: true, stdio: 'ignore' })
        .on('error', () => remark(`${program} could not be run. Open the link yourself.`))
        .unref();
    });
