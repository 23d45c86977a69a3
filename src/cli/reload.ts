import type { Project } from '../adapters/config/directories.ts';
import { runningIn } from '../adapters/config/running.ts';
import { problemOf, withHint } from '../core/util/errors.ts';
import { connect } from './connection.ts';
import { configNotice } from './notices.ts';
import { remark } from './output.ts';
import { isWorker } from './project.ts';

/** Has the project's daemon, if one runs on an older config, read the file again. Says what is left to do. */
export async function reloadDaemon(project: Project): Promise<void> {
  const running = runningIn(project);
  if (!running || !configNotice(project, running) || isWorker() || process.env.BRIDGED_URL) return;
  try {
    const { changed, needs_restart, unset_variables } = await connect().client.reload();
    remark(
      `The daemon has read the config again${changed.length > 0 ? `. Changed: ${changed.join(', ')}` : ''}.`,
      'reset',
    );
    if (needs_restart.length > 0)
      remark(`The daemon still has the old ${needs_restart.join(', ')}. Run \`bridged restart\`.`, 'yellow');
    if (unset_variables.length > 0)
      remark(
        `The daemon lacks ${unset_variables.join(', ')}. Export what it needs, and run \`bridged restart\`.`,
        'yellow',
      );
  } catch (error) {
    const problem = problemOf(error, 'host_unavailable');
    const remedy = problem.code === 'unknown_route' ? 'Run `bridged restart`.' : withHint(problem);
    remark(`The daemon still has its old config. ${remedy}`, 'yellow');
  }
}
