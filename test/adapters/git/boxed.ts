// The Git port over a real repository, with a shell in the box that a worker would get.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gitFor } from '../../../src/adapters/git/index.ts';
import { bubblewrap } from '../../../src/adapters/sandbox/bubblewrap.ts';
import { repoIn } from '../../support/repo.ts';
import { sandbox } from '../../support/sandbox.ts';

export function portIn(box, folder = box.project) {
  const project = { folder, env: box.env };
  const boxes = bubblewrap(project, box.state, []);
  const port = gitFor(project, box.state, 'test', boxes)();
  const run = ([file, ...args], cwd) =>
    execFileSync(file, args, { cwd, env: box.env, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
  const shell = (cwd, script) => run(['sh', '-ec', script], cwd);

  async function inBox(site, script, hidden = []) {
    const mounts = [
      { path: site.worktree?.path ?? site.cwd, access: 'write' },
      ...(await port.mountsFor({ id: 'w', ...site })),
      ...hidden.map((name) => ({ path: join(site.cwd, name), access: 'hidden' })),
    ];
    return run(await boxes.wrap({ cwd: site.cwd, mounts }, ['sh', '-ec', script], box.env));
  }

  async function start(more = {}) {
    const { base } = await port.snapshot(folder, more.denyRead);
    const made = { origin: folder, base, path: join(box.state, 'worktrees/w'), branch: 'refs/bridged/w', ...more };
    const cwd = await port.create(made);
    await port.addSubmodules(made);
    const worktree = { ...made, ready: { tree: await port.tree(made) } };
    const work = async (script, hidden) =>
      worktree.sandboxed ? inBox({ cwd, worktree }, script, hidden) : shell(cwd, script);
    return { worktree, work, save: () => port.save(worktree, 'Work') };
  }
  return { port, shell, inBox, start };
}

export function inRepo(files) {
  const box = sandbox();
  const git = repoIn(box, files);
  function write(more) {
    for (const [name, text] of Object.entries(more)) {
      mkdirSync(dirname(join(box.project, name)), { recursive: true });
      writeFileSync(join(box.project, name), text);
    }
  }
  function addSubmodule(path, files = { 'lib.txt': 'library\n' }) {
    const source = join(box.dir, `source-${path.replaceAll('/', '-')}`);
    mkdirSync(source);
    repoIn({ ...box, project: source }, files);
    git('-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', source, path);
    git('commit', '-qm', 'A submodule');
  }
  return { box, git, write, addSubmodule, ...portIn(box) };
}

export const pathsOf = ({ changes }) => changes.files.map(({ path }) => path);

/** A script that prints each command that succeeds. */
export const whichWork = (commands) =>
  commands.map((one) => `if (${one}) >/dev/null 2>&1; then echo '${one}'; fi`).join('\n');
