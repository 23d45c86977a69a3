import { join } from 'node:path';
import { redisIn } from '../support/servers.ts';
import { TLS_FOLDER } from './programs.ts';

export const PASSWORD = 'p@ss:/word%#';

/** A server that speaks only TLS, and wants a password. */
export async function secureRedisIn(box) {
  const redis = await redisIn(box, (port) => ({
    port: 0,
    'tls-port': port,
    'tls-cert-file': join(TLS_FOLDER, 'fullchain.pem'),
    'tls-key-file': join(TLS_FOLDER, 'privkey.pem'),
    'tls-auth-clients': 'no',
    requirepass: PASSWORD,
  }));
  return { ...redis, url: `rediss://127.0.0.1:${redis.port}` };
}
