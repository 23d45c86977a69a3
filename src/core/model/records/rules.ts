import type { Reach } from '../../config/sandbox.ts';
import type { Tier } from '../../config/schema.ts';

/** What binds a task's children too. */
export interface Limits extends Pick<Tier, 'deny_commands' | 'deny_read'> {
  sandbox?: Reach;
}

/** The keys of a tier that govern a task, copied when the task is made, so that a change of config cannot drop a check. */
export type Rules = Pick<
  Tier,
  | 'name'
  | 'permissions'
  | 'allow_commands'
  | 'reply'
  | 'escalate_to'
  | 'requires_citations'
  | 'max_turns'
  | 'isolation'
  | 'setup'
  | 'setup_inputs'
  | 'verify'
  | 'env'
  | 'pass_env'
  | 'token_env'
  | 'budget'
> &
  Limits;
