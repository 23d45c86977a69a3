import type { TaskStatus } from '../../../core/views/task-status.ts';

const RETRY_MS = 1000;

export interface StatusWriter {
  show(status: TaskStatus): void;
  stop(): void;
}

/** Writes the latest status in the background, so that a slow or failing multiplexer delays no task. */
export function statusWriter(write: (status: TaskStatus) => Promise<void>): StatusWriter {
  let wanted: TaskStatus | undefined;
  let isWriting = false;
  let retry: ReturnType<typeof setTimeout> | undefined;

  async function flush(): Promise<void> {
    const status = wanted;
    if (!status || isWriting) return;
    clearTimeout(retry);
    isWriting = true;
    await write(status).catch(() => {
      if (wanted) retry = setTimeout(flush, RETRY_MS);
    });
    isWriting = false;
    if (wanted !== status) await flush();
  }

  return {
    show(status) {
      if (status.state === wanted?.state && status.title === wanted.title) return;
      wanted = status;
      void flush();
    },
    stop() {
      wanted = undefined;
      clearTimeout(retry);
    },
  };
}
