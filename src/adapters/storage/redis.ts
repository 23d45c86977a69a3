import type { Redis } from 'ioredis';
import { createStorage } from 'unstorage';
import redisDriver from 'unstorage/drivers/redis';
import type { Config } from '../../core/config/schema.ts';
import type { Environment } from '../../core/policy/guard.ts';
import type { Store, Unsubscribe } from '../../core/ports/store.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { COMMIT, indexKey, READ_FEED, stepsOf } from './redis-scripts.ts';
import { rawReader, type Topics, topics, unavailable } from './store.ts';

const DEADLINE_MS = 3000;
const RECONNECT_MS = 250;
const PING_MS = 5000;
/** Leases and deadlines are judged by each process's own clock. */
const MOST_SKEW_S = 3;

const OPTIONS = {
  lazyConnect: true,
  connectTimeout: DEADLINE_MS,
  commandTimeout: DEADLINE_MS,
  // A server that has stopped answering is disconnected, so that later calls fail at once.
  socketTimeout: DEADLINE_MS,
  retryStrategy: () => RECONNECT_MS,
  // After a fail-over, the name leads to the new primary.
  reconnectOnError: (error: Error) => error.message.includes('READONLY'),
  // Nothing is held back for a server that is down, and a commit whose answer was lost is never sent again.
  enableOfflineQueue: false,
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  disableClientInfo: true,
};

type Scripted = Redis & {
  commitSteps(prefix: string, steps: string[]): Promise<number>;
  readFeed(prefix: string, from: number, limit: number): Promise<[number, number, [string, string[]][]]>;
};

export interface RedisStore extends Store {
  /** How the server's settings, or a wrong clock, could lose what has been acknowledged. */
  risks(): Promise<string[]>;
}

const SAFE_SETTINGS = { appendonly: 'yes', appendfsync: 'always', 'maxmemory-policy': 'noeviction' };

async function risksOf(redis: Redis): Promise<string[]> {
  const risks: string[] = [];
  for (const [name, safe] of Object.entries(SAFE_SETTINGS)) {
    const [, value = 'unknown'] = (await redis.config('GET', name).catch(() => [])) as string[];
    // The other `volatile` policies evict only keys with a time to live, which these never have.
    if (value !== safe && !value.startsWith('volatile')) risks.push(`${name} is ${value}, and should be ${safe}`);
  }
  const [seconds = Date.now() / 1000] = await redis.time().catch(() => []);
  const skew = Math.round(Math.abs(Date.now() / 1000 - Number(seconds)));
  return skew > MOST_SKEW_S ? [...risks, `this machine's clock is ${skew} s from the store's`] : risks;
}

/** Listens to every process's commits and messages, on its own connection. Returns a function that disconnects. */
function subscribe(redis: Redis, channel: string, watchers: Topics, listeners: Topics): Unsubscribe {
  const subscriber = redis.duplicate().on('error', () => {});
  // Changes made while the subscriber was disconnected woke nobody, so wake every watcher.
  subscriber.on('ready', () =>
    subscriber.subscribe(channel).then(watchers.publishToAll, () => subscriber.disconnect(true)),
  );
  subscriber.on('message', (_, text) => {
    const { changed = [], topic, message } = JSON.parse(text);
    for (const name of changed) watchers.publish(name, '');
    if (topic) listeners.publish(topic, message);
  });
  subscriber.connect().catch(() => {});
  const pinging = setInterval(() => subscriber.ping().catch(() => {}), PING_MS);
  return () => {
    clearInterval(pinging);
    subscriber.disconnect();
  };
}

/** Node sends no server name unless it is given one, and an IP address may not be one. */
const tlsOptions = ({ protocol, hostname }: URL): { servername: string } | undefined =>
  protocol === 'rediss:' && !/^\[|^[\d.]+$/.test(hostname) ? { servername: hostname.replace(/\.$/, '') } : undefined;

/** Valkey or Redis, which any number of processes may share. It fails if the server cannot be reached now. */
export async function redisStore(
  { url, prefix: base, password_env }: Config['storage'],
  env: Environment = {},
): Promise<RedisStore> {
  const password = password_env && env[password_env];
  if (password_env && !password)
    throw new BridgeError('storage_unavailable', `storage.password_env, ${password_env}, is unset or empty.`);
  const address = new URL(url);
  if (password) address.password = encodeURIComponent(password);
  const driver = redisDriver({ ...OPTIONS, url: address.href, base, tls: tlsOptions(address) });
  const storage = createStorage({ driver });
  const redis = driver.getInstance?.() as Scripted;
  const prefix = base.replace(/:?$/, ':');
  // Channels, unlike keys, are shared by all of a server's databases.
  const channel = `~changes:${redis.options.db}`;
  redis.defineCommand('commitSteps', { numberOfKeys: 0, lua: COMMIT });
  redis.defineCommand('readFeed', { numberOfKeys: 0, lua: READ_FEED });

  let failure: unknown;
  redis.on('error', (error) => {
    failure = error;
  });
  // ioredis carries on in database 0 if it cannot select the one that was asked for.
  await redis
    .connect()
    .then(() => (failure ? Promise.reject(failure) : redis.ping()))
    .catch((error) => {
      redis.disconnect();
      throw new BridgeError(
        'storage_unavailable',
        `Cannot use the store at ${address.host}: ${messageOf(failure ?? error)}.`,
        'Check storage.url, its password, and that the server runs.',
      );
    });

  const [watchers, listeners] = [topics(), topics()];
  redis.on('ready', watchers.publishToAll);
  let unsubscribe: Unsubscribe | undefined;
  const listenOn =
    (all: Topics): Store['listen'] =>
    (topic, listener) => {
      unsubscribe ??= subscribe(redis, prefix + channel, watchers, listeners);
      return all.listen(topic, listener);
    };
  const whileUp = <T>(call: () => Promise<T>): Promise<T> =>
    redis.status === 'ready' ? call() : Promise.reject(`${address.host} cannot be reached.`).catch(unavailable);
  const get = rawReader(storage);
  const listAfter = (index: string, after: string, limit: number): Promise<string[]> =>
    whileUp(() => redis.zrangebylex(prefix + indexKey(index), `(${after}`, '+', 'LIMIT', 0, limit).catch(unavailable));

  return {
    get: (key) => whileUp(() => get(key)),
    list: (index, limit) => listAfter(index, '', limit),
    listAfter,
    commit: (commit) => whileUp(() => redis.commitSteps(prefix, stepsOf(commit, channel)).then(Boolean, unavailable)),
    async feed(after, limit) {
      const seq = Number(/^r-(\d{1,15})$/.exec(after ?? '')?.[1] ?? -1);
      const [last, kept, found] = await whileUp(() =>
        redis.readFeed(prefix, seq + 1, seq < 0 ? 0 : limit).catch(unavailable),
      );
      if (seq < last - kept || seq > last) return { events: [], cursor: `r-${last}`, missed: after !== undefined };
      const events = found.map(([id, [, data = '']]) => ({ id: id.replace('0-', 'r-'), data }));
      return { events, cursor: `r-${seq + events.length}`, missed: false };
    },
    watch: listenOn(watchers),
    listen: listenOn(listeners),
    publish: (topic, message) =>
      void redis.publish(prefix + channel, JSON.stringify({ topic, message })).catch(() => {}),
    risks: () => risksOf(redis),
    async close() {
      unsubscribe?.();
      unsubscribe = () => {};
      await storage.dispose();
    },
  };
}
