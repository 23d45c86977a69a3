import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { readFile, readlink } from 'node:fs/promises';
import type { FileSystemMount, Platform, ProcessEntry } from './platform.ts';

const REMOTE =
  /^(nfs4?|cifs|smb3|afs|ceph|lustre|gpfs|beegfs|9p|vboxsf|fuse\.(sshfs|glusterfs|ceph-fuse|rclone|s3fs|gcsfuse))$/;

function parseMount(line: string): FileSystemMount {
  const [, path = '', type = ''] = line.split(' ');
  const unescaped = path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  return { path: unescaped, type, isRemote: REMOTE.test(type) };
}

export function linux(mountTable = '/proc/self/mounts'): Platform {
  let bootId: string | undefined;
  const boot = (): string => (bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').slice(0, 8));

  function readStat(pid: number): Omit<ProcessEntry, 'marked'> | undefined {
    let stat: string;
    try {
      stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    } catch {
      return undefined;
    }
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (fields[0] === 'Z') return undefined;
    return { pid, parent: Number(fields[1]), group: Number(fields[2]), started: `${boot()}-${fields[19]}` };
  }

  return {
    startOf: (pid) => readStat(pid)?.started,
    async listProcesses(marker) {
      const entries: ProcessEntry[] = [];
      for (const pid of readdirSync('/proc').map(Number).filter(Number.isInteger)) {
        const stat = readStat(pid);
        // Kernel threads have no group, and no environment to read.
        if (!stat || (stat.group === 0 && stat.parent <= 2)) continue;
        const marked =
          marker !== undefined && (await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '')).includes(marker);
        entries.push({ ...stat, marked });
      }
      return entries;
    },
    pidSpace: () => `${boot()} ${readlinkSync('/proc/self/ns/pid')}`,
    mounts: async () => (await readFile(mountTable, 'utf8')).split('\n').filter(Boolean).map(parseMount),
    pathOfOpen: (file) => readlink(`/proc/self/fd/${file.fd}`),
    maxSocketPathBytes: 107,
    browser: (env) => (env.DISPLAY || env.WAYLAND_DISPLAY ? 'xdg-open' : undefined),
  };
}
