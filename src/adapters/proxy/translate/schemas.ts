import * as v from 'valibot';
import type { Json } from '../translation.ts';

type Typed = v.ObjectSchema<{ type: v.LiteralSchema<string, undefined> } & v.ObjectEntries, undefined>;

const skipped = v.pipe(
  v.unknown(),
  v.transform(() => undefined),
);

/**
 * An object that is read by the option with its `type`, which is `implied` if it has none. Both APIs keep gaining
 * types, so one that no option has gives `undefined`.
 */
export function oneOf<const Options extends Typed[]>(options: Options, implied?: string) {
  const typed: v.GenericSchema = v.looseObject({ type: implied ? v.nullish(v.string(), implied) : v.string() });
  const option: v.GenericSchema = v.lazy(
    (input) => options.find(({ entries }) => entries.type.literal === (input as Json).type) ?? skipped,
  );
  return v.pipe(typed, option) as v.GenericSchema<unknown, v.InferOutput<Options[number]> | undefined>;
}

export const listOf = <const Options extends Typed[]>(options: Options, implied?: string) =>
  v.pipe(
    v.array(oneOf(options, implied)),
    v.transform((entries) => entries.filter((entry) => entry !== undefined)),
  );

/** A list, for which a string may stand. Unlike a union, it names the field at fault inside the list. */
export const listOrText = <Output>(list: v.GenericSchema<unknown, Output>, entryFor: (text: string) => Json) =>
  v.pipe(
    v.unknown(),
    v.transform((input) => (typeof input === 'string' ? [entryFor(input)] : input)),
    list,
  );

/** The fields that have the same name and meaning in all three APIs. */
export const COMMON_FIELDS = {
  model: v.optional(v.string()),
  stream: v.nullish(v.boolean()),
  temperature: v.nullish(v.number()),
  top_p: v.nullish(v.number()),
};
