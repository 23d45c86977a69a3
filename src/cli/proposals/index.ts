// Proposes a set-up and a check from the project's own files.
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Project } from '../../adapters/config/directories.ts';
import type { Git } from '../../core/ports/git.ts';
import { javascript } from './javascript.ts';
import { type ProjectFiles, type Proposal, type Proposer, readText, readToml } from './proposal.ts';
import { python } from './python.ts';

const cargo: Proposer = async (files) => {
  const { read, folders, isInWorktree } = files;
  if (read('Cargo.toml') === undefined) return undefined;
  const workspace = folders.find((folder) => readToml(files, join(folder, 'Cargo.toml'))?.workspace);
  return {
    from: ['Cargo.toml'],
    // It also writes any missing Cargo.lock, which the check would otherwise add to the change.
    setup: ['cargo', 'fetch'],
    setupInputs: (await isInWorktree(join(workspace ?? '.', 'Cargo.lock')))
      ? ['Cargo.toml', 'Cargo.lock', 'rust-toolchain*', '.cargo']
      : undefined,
    check: ['cargo', 'test', ...(workspace === '.' ? ['--workspace'] : [])],
    allow: ['cargo', 'test'],
    alsoAllow: ['clippy', 'check', 'build'].map((verb) => ['cargo', verb]),
    byProduct: join(workspace ?? '.', 'target'),
  };
};

const go: Proposer = async ({ read }) =>
  read('go.mod') === undefined
    ? undefined
    : {
        from: ['go.mod'],
        setup: ['go', 'mod', 'download'],
        setupInputs: ['go.mod', 'go.sum', 'go.work*'],
        check: ['go', 'test', './...'],
        allow: ['go', 'test'],
        alsoAllow: ['vet', 'build'].map((verb) => ['go', verb]),
      };

/** `root` is the repository's, if the workers get worktrees. The first language with a check wins. */
export async function proposeCommands(
  git: Git,
  project: Project,
  root: string | undefined,
): Promise<{ proposal?: Proposal; notes: string[] }> {
  const notes: string[] = [];
  const depth = root ? relative(root, project.folder).split('/').filter(Boolean).length : 0;
  const path = (name: string): string => join(project.folder, name);
  // git refuses a path that is in no repository, or is behind a symbolic link.
  const isIgnored = (name: string): Promise<boolean> => git.isIgnored(project.folder, name).catch(() => false);
  const files: ProjectFiles = {
    folders: Array.from({ length: depth + 1 }, (_, up) => join(...Array(up).fill('..'))),
    path,
    read: (name) => readText(project.folder, name),
    isInWorktree: async (name) => existsSync(path(name)) && !(await isIgnored(name)),
    note: (text) => void notes.push(text),
  };
  for (const propose of [javascript, cargo, go, python]) {
    const proposal = await propose(files);
    if (!proposal) continue;
    if (!root)
      return {
        proposal: {
          ...proposal,
          setup: undefined,
          borrows: undefined,
          offline: proposal.offline && { env: proposal.offline.env },
        },
        notes,
      };
    const { byProduct } = proposal;
    if (byProduct && !(await isIgnored(`${byProduct}/`)))
      notes.push(`Add ${byProduct}/ to .gitignore, or what the tests write there becomes a part of each change.`);
    return { proposal, notes };
  }
  return { notes };
}
