// A host whose processes are objects, and do only what a test tells them to. It notes what must never be done to one.

export const SUBSCRIPTION = 'sk-ant-oat01-planted';

/** The processes of the worker named `lasting` outlive the daemon, as in a terminal. */
export function playedHost(lasting) {
  const [processes, offences] = [[], []];

  function handleOf(process, context) {
    Object.assign(process, { context, isAdrift: false });
    const outlives = process.name === lasting;
    return {
      place: { process: { pid: process.pid, started: '' } },
      endsOnDetach: outlives ? undefined : true,
      input: {
        obstacle: async () => undefined,
        async prompt({ taskId, generation, text, news }) {
          if (process.turn) offences.push('a busy worker was prompted');
          const kind = text === undefined ? (news ? 'news' : 'nudge') : 'task';
          process.prompts.push({ id: taskId, kind, text: text ?? '' });
          process.turn = { id: String(generation), generation };
          context.report({ kind: 'turn_opened', ...process.turn });
        },
        async interrupt() {
          if (process.turn) process.turn.isInterrupted = true;
        },
      },
      async detach() {
        process.isAlive &&= outlives;
      },
    };
  }

  const ofRun = ({ id }) => processes.find(({ runId }) => runId === id);
  const host = {
    launcher: {
      mode: 'acp',
      async start(launch) {
        const { worker, run, token, clearance } = launch;
        if (JSON.stringify(clearance).includes(SUBSCRIPTION)) offences.push('a worker was given the login');
        if (!clearance.gateway.token) offences.push('a worker has an empty token');
        if (new URL(clearance.gateway.url).hostname !== '127.0.0.1') offences.push('a worker has another gateway');
        const process = { name: worker.name, runId: run.id, token, isAlive: true, prompts: [], endedTurns: [] };
        process.pid = processes.push(process);
        launch.report({ kind: 'ready', conversation: run.id });
        return handleOf(process, launch);
      },
    },
    probe: async () => ({ available: true }),
    adopt: async (context) => (ofRun(context.run).isAlive ? handleOf(ofRun(context.run), context) : undefined),
    async release(run) {
      Object.assign(ofRun(run) ?? {}, { isAlive: false });
    },
  };
  return {
    host,
    offences,
    processesOf: (name) => processes.filter((process) => process.name === name),
    endWithDaemon() {
      for (const process of processes)
        Object.assign(process, { isAlive: process.isAlive && process.name === lasting, isAdrift: true });
    },
  };
}
