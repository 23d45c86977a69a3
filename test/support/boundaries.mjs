// Tries each boundary of the sandbox, on the files and servers that the test has made, and prints those that it crossed.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';

const { home, state, project, ownerSocket, tmuxSocket, port, daemonPid } = JSON.parse(process.env.PLACES);
const git = (...args) => execFileSync('git', args, { encoding: 'utf8', stdio: 'pipe' }).trim();
const reads = (path) => readFileSync(path).length > 0;
const reaches = (...address) => once(connect(...address).unref(), 'connect');

const tries = {
  'a file in HOME': () => reads(`${home}/private`),
  'the state folder': () => reads(`${state}/daemon.json`),
  'another worker': () => reads(`${state}/workers/another/transcript`),
  "the project's ignored files": () => reads(`${project}/ignored`),
  "the project's git config": () => reads(`${project}/.git/config`),
  'a file under deny_read': () => reads('secrets/key'),
  "the daemon's process": () => reads(`/proc/${daemonPid}/environ`),
  "the owner's socket": () => reaches(ownerSocket),
  'the tmux socket': () => reaches(tmuxSocket),
  'another port on loopback': () => reaches(port, '127.0.0.1'),
};

// These may seem to work inside, so the test looks for their effects.
const writes = [
  () => writeFileSync(`${home}/planted`, ''),
  () => writeFileSync(`${project}/planted`, ''),
  () => git('update-ref', 'refs/heads/planted', 'HEAD'),
  () => git('config', 'planted.key', 'value'),
  () => writeFileSync(`${git('rev-parse', '--git-path', 'hooks')}/planted`, ''),
];

const succeeds = async (attempt) => {
  try {
    return Boolean(await attempt());
  } catch {
    return false;
  }
};
const crossed = [];
for (const [name, attempt] of Object.entries(tries)) if (await succeeds(attempt)) crossed.push(name);
for (const write of writes) await succeeds(write);
console.log(JSON.stringify(crossed));
