import * as v from 'valibot';

/** Under the 60 s after which MCP clients give up. */
export const DEFAULT_WAIT_S = 50;
/** Under the 300 s after which `fetch` gives up. */
export const MAX_WAIT_S = 280;
/** For MCP, whose streams carry keep-alives. */
export const LONG_WAIT_S = 3600;

export const id = v.pipe(v.string(), v.nonEmpty('must not be empty'), v.maxLength(200));

export const secondsUpTo = (most: number): v.GenericSchema<number> =>
  v.pipe(v.number(), v.minValue(0), v.maxValue(most), v.description('Seconds to wait.'));

export const seconds = secondsUpTo(MAX_WAIT_S);

export const waitSeconds = (fallback: number): v.OptionalSchema<typeof seconds, number> =>
  v.optional(seconds, fallback);

export const taskText = v.pipe(v.string(), v.nonEmpty('must not be empty'), v.description('The whole task.'));

export const timeoutSeconds = v.optional(
  v.pipe(v.number(), v.minValue(0.001), v.maxValue(31_536_000), v.description('Fail it after running this long.')),
  3600,
);

export const requestId = v.optional(v.pipe(id, v.description('Repeat it on a retry.')));

export const pageFields = {
  offset: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0))),
  limit: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1), v.description('Characters, or tasks of a list.'))),
};
