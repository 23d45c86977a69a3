import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../core/errors.ts';
import { type StartDaemon, serveCommand } from './serve.ts';

export async function runCli(startDaemon: StartDaemon): Promise<void> {
  const program = new Command('bridged').description(manifest.description).version(manifest.version);
  program.addCommand(serveCommand(startDaemon));
  try {
    await program.parseAsync(process.argv, { from: 'node' });
  } catch (error) {
    console.error(`bridged: ${messageOf(error)}`);
    process.exit(1);
  }
}
