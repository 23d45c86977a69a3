import { Command, InvalidArgumentError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { AGENTS } from '../adapters/agents/index.ts';
import { NAME } from '../core/config/schema.ts';
import { problemOf, withHint } from '../core/util/errors.ts';
import { attachCommand } from './attach.ts';
import { applyCommand, diffCommand, discardCommand, undoCommand } from './changes.ts';
import { command, parseSeconds } from './command.ts';
import { NoDaemon } from './connection.ts';
import { downCommand } from './down.ts';
import { gcCommand } from './gc.ts';
import { historyCommand } from './history.ts';
import { logsCommand } from './logs.ts';
import { EXIT, EXIT_HELP, printJson, remark, remarkPaths } from './output.ts';
import { adviseOnErrors, respell } from './spellings.ts';
import { statusCommand } from './status.ts';
import { answerCommand, cancelCommand, delegateCommand, sendCommand, waitCommand } from './tasks.ts';
import { uiCommand } from './ui.ts';
import { Unresponsive } from './unresponsive.ts';
import type { Wiring } from './wiring.ts';
import { psCommand, spawnCommand, stopCommand } from './workers.ts';

const LEADS = AGENTS.filter(({ loadLead }) => loadLead).map(({ name }) => name);
const STOCK_AGENTS = AGENTS.filter(({ needsCommand }) => !needsCommand).map(({ name }) => name);

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('Give a number from 0 to 65535.');
  return Number(text);
}

function parseName(name: string): string {
  if (!NAME.test(name)) throw new InvalidArgumentError('Give up to 64 letters, digits, dots, dashes or underscores.');
  return name;
}

const configOption = (): Option =>
  new Option('--config <file>', 'default: bridged.yaml here, else in your config folder');

const withEndpoint = (base: Command, purpose: string): Command =>
  base
    .option('--base-url <url>', purpose)
    .option('--model <name>', 'the model to ask it for')
    .option('--token-env <name>', "the variable that holds the endpoint's token");

function setUpCommands(wiring: Wiring): Command[] {
  return [
    withEndpoint(command('init', 'write or approve bridged.yaml, and connect a lead'), 'your model server or gateway')
      .addOption(
        new Option('--agent <agent>', 'default: the first installed one that suits the endpoint, else builtin').choices(
          STOCK_AGENTS,
        ),
      )
      .addOption(new Option('--lead <lead>', 'show only its MCP entry').choices(LEADS))
      .addOption(new Option('--install [lead]', 'add the MCP entry to its config').choices(LEADS))
      .option('--force', 'replace bridged.yaml')
      .action(async (flags) => (await import('./init.ts')).init(wiring, flags)),
    command('doctor', 'check the config, hosts and agents, and ask each model to call a tool')
      .addOption(configOption())
      .option('--check', "run each tier's setup and check once, in a scratch worktree")
      .action(async (flags) => (await import('./doctor.ts')).doctor(wiring, flags)),
    withEndpoint(
      command('serve', 'run the daemon for the project in this folder'),
      'with --model, serve a default tier on this endpoint',
    )
      .addOption(configOption())
      .option('--port <number>', '0 picks a free one', parsePort)
      .addOption(new Option('--role <role>', 'the parts to run').choices(['all', 'api', 'runner']))
      .option(
        '--name <name>',
        "the runner's name on a shared store (default: runner.name, else this machine's)",
        parseName,
      )
      .option('--detach', 'run it in the background')
      .addOption(new Option('--only-if-trusted').hideHelp())
      .action(async (flags) => (await import('./serve.ts')).serve(wiring, flags)),
    command('restart', 'replace the daemon with this release, and keep its tasks and terminal workers')
      .option('--force', 'restart at once, even if that loses something')
      .action(async (flags) => (await import('./restart.ts')).restart(flags)),
    command('migrate', "bring a shared store to this release's format, once all that use it have stopped")
      .addOption(configOption())
      .action(async (flags) => (await import('./migrate.ts')).migrate(wiring, flags)),
    new Command('mcp')
      .description("speak MCP on the standard streams, and start the project's daemon if none is running")
      .option('--wait <duration>', 'how long a call waits for its task, unless it says', parseSeconds)
      .action(async (flags) => (await import('./stdio-front.ts')).frontStdio(flags)),
  ];
}

export function createProgram(wiring: Wiring): Command {
  const program = new Command('bridged')
    .description(manifest.description)
    .version(manifest.version)
    // Otherwise a `--version` among the words of a task would print the version, and exit with 0.
    .enablePositionalOptions()
    .addHelpText('after', EXIT_HELP);
  const clients = [
    sendCommand,
    delegateCommand,
    waitCommand,
    statusCommand,
    answerCommand,
    cancelCommand,
    logsCommand,
    diffCommand,
    applyCommand,
    undoCommand,
    discardCommand,
    gcCommand,
    historyCommand,
    spawnCommand,
    stopCommand,
    psCommand,
    attachCommand,
    uiCommand,
    downCommand,
  ];
  for (const one of [...setUpCommands(wiring), ...clients.map((make) => make())]) program.addCommand(one);
  adviseOnErrors(program);
  return program;
}

export async function runCli(wiring: Wiring): Promise<void> {
  let json = false;
  const program = createProgram(wiring).hook('preAction', (_, action) => {
    json = action.opts().json === true;
  });
  // A reader such as `head` may leave early.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  try {
    await program.parseAsync(respell(program, process.argv.slice(2)), { from: 'user' });
  } catch (thrown) {
    const isUnreached = thrown instanceof NoDaemon || thrown instanceof Unresponsive;
    const error = problemOf(thrown, isUnreached ? 'host_unavailable' : 'invalid_request');
    if (json) printJson({ error });
    remark(`bridged: ${withHint(error)}`, 'red');
    remarkPaths(error.paths);
    // Exiting would drop what a slow reader of a pipe has yet to take.
    for (const stream of [process.stdout, process.stderr]) await new Promise((resolve) => stream.write('', resolve));
    process.exit(isUnreached ? EXIT.noDaemon : EXIT.error);
  }
}
