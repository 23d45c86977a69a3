// The two things that Redis must do in one step. Each takes the prefix first.

import type { Commit } from '../../core/ports/store.ts';
import { KEPT } from './feed.ts';
import { changedBy } from './store.ts';

/**
 * Then come steps of three words: the checks, the writes, and the wake-up. The feed is a stream whose ids are its own
 * count, so that a reader can tell when it has missed some.
 */
export const COMMIT = `
local prefix, trimmed = ARGV[1], false
for at = 2, #ARGV, 3 do
  local step, key, value = ARGV[at], prefix .. ARGV[at + 1], ARGV[at + 2]
  if step == 'is' then
    if redis.call('GET', key) ~= value then return 0 end
  elseif step == 'absent' then
    if redis.call('EXISTS', key) == 1 then return 0 end
  elseif step == 'ZADD' then redis.call('ZADD', key, 0, value)
  elseif step == 'DEL' then redis.call('DEL', key)
  elseif step == 'event' then
    if not trimmed then trimmed = redis.call('XTRIM', key, 'MAXLEN', ${KEPT}) end
    redis.call('XADD', key, string.format('0-%d', redis.call('INCR', key .. ':last')), 'data', value)
  else redis.call(step, key, value) end
end
return 1`;

export const READ_FEED = `
local key = ARGV[1] .. '~feed'
local events = ARGV[3] == '0' and {} or redis.call('XRANGE', key, '0-' .. ARGV[2], '+', 'COUNT', ARGV[3])
return {tonumber(redis.call('GET', key .. ':last') or 0), redis.call('XLEN', key), events}`;

/** No record's key has a `~`. */
export const indexKey = (index: string): string => `~index:${index}`;

export function stepsOf(commit: Commit, channel: string): string[] {
  const { expected, writes, indexes, events = [] } = commit;
  const put = [...writes].filter(([, value]) => value !== undefined);
  return [
    ...[...expected].map(([key, value]) => [value === undefined ? 'absent' : 'is', key, value ?? '']),
    // A server that is out of memory refuses a script only at its first write, and only if that one could use more.
    ...put.map(([key, value]) => ['SET', key, value as string]),
    ...[...writes].filter(([, value]) => value === undefined).map(([key]) => ['DEL', key, '']),
    ...indexes.map(({ index, entry, present }) => [present ? 'ZADD' : 'ZREM', indexKey(index), entry]),
    ...events.map((event) => ['event', '~feed', event]),
    ['PUBLISH', channel, JSON.stringify({ changed: changedBy(commit) })],
  ].flat();
}
