// The keys of a tier that say what its workers may not do, whatever else allows it.
import * as v from 'valibot';
import { argv, described, text } from './fields.ts';

const host = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.regex(
    /^((\*\.)?[\w-][\w.-]*|\[[\da-f:]+\])(:\d{1,5})?$/,
    'expected a host, *.domain or host:port, with no scheme or path',
  ),
);

const paths = v.optional(v.array(text), []);

const reach = v.strictObject({
  hosts: described(
    v.optional(v.array(host), []),
    'Hosts that it may connect to: on ports 80 and 443, or as `host:port`.',
  ),
  read: described(paths, 'More files and folders that it may read.'),
  write: described(paths, 'More files and folders that it may write.'),
});

export const SANDBOX_KEYS = {
  sandbox: described(
    v.optional(
      v.union([v.boolean(), reach], 'expected true, false, or lists, as in {hosts: [packages.example], read: [~/sdk]}'),
    ),
    '`true` runs its workers, `setup` and check in [a sandbox](sandbox.md). So does a map of what else they may reach: `hosts`, `read` and `write`. Default: `true` with `permissions: auto`, else `false`.',
  ),
  deny_commands: described(
    v.optional(v.array(argv)),
    'Commands that are [denied](security.md#denials), as argv prefixes: `[[git, push]]`.',
  ),
  deny_read: described(
    v.optional(v.array(text)),
    'Globs of files that its workers [may not read](security.md#denials): `[".env*"]`.',
  ),
};

/** What a sandbox lets through. */
export type Reach = v.InferOutput<typeof reach>;
