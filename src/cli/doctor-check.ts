// One line of `doctor`'s report.
import { problemOf } from '../core/util/errors.ts';

export interface Check {
  name: string;
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  /** The failing lines of a command. */
  output?: string;
  remedy?: string;
}

export const ok = (name: string, detail: string): Check => ({ name, status: 'ok', detail });
export const warn = (name: string, detail: string, remedy: string): Check => ({ name, status: 'warn', detail, remedy });
export const fail = (name: string, detail: string, remedy: string): Check => ({ name, status: 'fail', detail, remedy });

export function refused(name: string, error: unknown, remedy: string): Check {
  const { message, hint } = problemOf(error);
  return fail(name, message, hint ?? remedy);
}
