// Turns the text that a worker streams into live output and activity entries.

import type { Note } from '../../core/model/records/activity.ts';
import type { Core } from '../../core/ports/core.ts';
import { TEXT_CHARS } from '../../core/state/activity.ts';
import { outputTopic } from '../../core/state/events.ts';

/** How long text is gathered before it is kept. */
const GATHER_MS = 500;
/** Many words end with a secret's first letters, and showing this few reveals nothing. */
const HARMLESS_CHARS = 3;
const PIECE = new RegExp(`.{1,${TEXT_CHARS / 2}}`, 'gsu');

interface Passage {
  taskId: string;
  gathered: string;
  /** When the first of `gathered` came. */
  at: number;
  /** The end of the text, if that could be the first part of a secret, and how much of it has gone out. */
  doubtful: string;
  shown: number;
  continues?: true;
  hasGrown?: boolean;
  cancel?(): void;
}

export interface OutputBuffer {
  note(taskId: string, note: Note): void;
  /** No more of this text will come. */
  end(): void;
}

export function createOutputBuffer(
  core: Core,
  token: string | undefined,
  keep: (taskId: string, note: Note) => void,
): OutputBuffer {
  let open: Passage | undefined;

  function release(passage: Passage, upTo = passage.doubtful.length): void {
    const text = passage.doubtful.slice(passage.shown, upTo);
    passage.shown += text.length;
    passage.gathered += text;
    if (text) core.store.publish(outputTopic(passage.taskId), text);
  }

  function keepGathered(passage: Passage): void {
    for (const text of passage.gathered.match(PIECE) ?? []) {
      keep(passage.taskId, { kind: 'text', text, continues: passage.continues, at: passage.at });
      passage.continues = true;
    }
    passage.gathered = '';
  }

  function keepSoon(passage: Passage): void {
    passage.cancel ??= core.clock.after(GATHER_MS, () => {
      // After a pause in the stream, its last word is taken to be whole.
      if (!passage.hasGrown) release(passage);
      keepGathered(passage);
      Object.assign(passage, { cancel: undefined, hasGrown: false });
      if (passage.shown < passage.doubtful.length) keepSoon(passage);
    });
  }

  function end(): void {
    if (!open) return;
    open.cancel?.();
    release(open);
    keepGathered(open);
    open = undefined;
  }

  return {
    end,
    note(taskId, note) {
      if (note.kind !== 'text' || open?.taskId !== taskId) end();
      const at = core.clock.now();
      if (note.kind !== 'text') return keep(taskId, { ...note, at });
      open ??= { taskId, at, gathered: '', doubtful: '', shown: 0 };
      const text = core.redact(open.doubtful + note.text, token);
      const shown = text.startsWith(open.doubtful.slice(0, open.shown)) ? open.shown : 0;
      const safe = core.safeLength(text, token);
      Object.assign(open, { doubtful: text, shown, at: open.gathered ? open.at : at, hasGrown: true });
      release(open, text.length - safe > HARMLESS_CHARS ? safe : text.length);
      Object.assign(open, { doubtful: text.slice(safe), shown: open.shown - safe });
      keepSoon(open);
    },
  };
}
