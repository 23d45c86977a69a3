import type { Tier } from '../../config/schema.ts';

/** The keys of a tier that govern a task, copied when the task is made, so that a change of config cannot drop a check. */
export type Rules = Pick<
  Tier,
  | 'name'
  | 'permissions'
  | 'allow_commands'
  | 'reply'
  | 'max_turns'
  | 'isolation'
  | 'setup'
  | 'verify'
  | 'env'
  | 'pass_env'
  | 'token_env'
  | 'budget'
>;
