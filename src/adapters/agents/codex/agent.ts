import { join } from 'node:path';
import type { Agent } from '../../../core/ports/agent.ts';
import type { Launch } from '../../../core/ports/run.ts';
import { shellQuote } from '../../shell.ts';
import { hasOwnSandbox, homeOf, writeConfig } from './config.ts';
import { watchRollouts } from './rollout.ts';
import { inputBox, isHint } from './screen.ts';

/**
 * Run alone, Codex shows a dialog for an untrusted folder. As the client of an app server it shows none, so the pane
 * runs both, and exits when either does.
 * The socket's path is a symlink, since the run's folder may have too long a path for a socket.
 */
function terminalCommand({ command, dir, worker: { conversation, cwd } }: Launch): string[] {
  const [socket, log] = ['server.sock', 'server.log'].map((name) => shellQuote(join(dir, name)));
  const resume = conversation?.resumable ? `resume ${shellQuote(conversation.id)}` : '';
  const script = [
    `rm -f ${socket}`,
    `{ "$@" app-server --listen unix://${socket} </dev/null >${log} 2>&1; tail -n 5 ${log}; kill $$; } &`,
    `until [ -S ${socket} ]; do sleep 0.05; done`,
    // The only hooks that Codex loads are bridged's own.
    `exec "$@" ${resume} --remote "unix://$(readlink -f ${socket})" --cd ${shellQuote(cwd)} --dangerously-bypass-hook-trust`,
  ];
  return ['/bin/sh', '-c', script.join('\n'), 'bridged-codex', ...command];
}

export const codexAgent: Agent = {
  programs: {
    terminal: { name: 'codex', install: 'npm install -g @openai/codex' },
    acp: { name: 'codex-acp', install: 'npm install -g @agentclientprotocol/codex-acp' },
  },
  programVariables: ['CODEX_PATH'],
  async prepare(launch, mode) {
    const env = { CODEX_HOME: homeOf(launch.dir) };
    await writeConfig(launch, mode);
    if (mode === 'terminal') return { argv: terminalCommand(launch), env };
    // A mode overrides the config's sandbox.
    const INITIAL_AGENT_MODE = hasOwnSandbox(launch) ? 'read-only' : 'permission-profile:bridged';
    return { argv: launch.command, env: { ...env, INITIAL_AGENT_MODE, NO_BROWSER: '1' } };
  },
  conversation: { folder: 'codex/sessions', includes: (name, id) => name.endsWith(`-${id}.jsonl`) },
  terminal: { interruptKey: 'escape', observer: { inputBox, isHint, watch: watchRollouts } },
  acp: {
    session: ({ worker }) => ({
      // codex-acp marks the folder as trusted under the name that it is given, and Codex looks up only the plain one.
      cwd: `${worker.cwd}/.`,
      // Otherwise Codex's warnings arrive as model output.
      capabilities: { session: { notices: {} } },
    }),
    watch: watchRollouts,
    callsPerTurn: 1,
    carries: () => true,
  },
};
