import { readdir, readFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import type { Environment } from '../../../core/policy/guard.ts';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

const filesIn = async (folder: string): Promise<string[]> =>
  (await readdir(folder).catch(() => [])).map((name) => join(folder, name));

/**
 * The usual roots and those that the environment adds, or nothing if it adds none.
 * A file that cannot be read is skipped, as Node and OpenSSL skip it.
 */
export async function trustedCertificates(env: Environment): Promise<string[] | undefined> {
  const inFolders = await Promise.all(env.SSL_CERT_DIR?.split(delimiter).map(filesIn) ?? []);
  const extra: string[] = [];
  for (const file of [env.NODE_EXTRA_CA_CERTS, env.SSL_CERT_FILE, ...inFolders.flat()]) {
    if (file) extra.push(...((await readFile(file, 'latin1').catch(() => '')).match(CERTIFICATE) ?? []));
  }
  if (extra.length === 0) return undefined;
  const { rootCertificates } = await import('node:tls');
  return [...new Set([...rootCertificates, ...extra])];
}
