import type { EndedTask } from './task.ts';

export interface Note {
  kind: 'phase' | 'text' | 'tool' | 'edit' | 'steer';
  text: string;
  detail?: string;
  /** This note continues the previous one. */
  continues?: boolean;
  /** When it happened, if that was before its commit. */
  at?: number;
}

export type Entry = Note & { at: number };

/** The end of a task's activity log. Each full page before `recent` has a record of its own. */
export interface Activity {
  count: number;
  recent: Entry[];
  /** The task as it was when it expired. */
  task?: EndedTask;
}
