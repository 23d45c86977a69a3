export type Locks = <T>(name: string, work: () => Promise<T>) => Promise<T>;

/** Runs work of the same name one at a time, in order, within this process. */
export function createLocks(): Locks {
  const tails = new Map<string, Promise<unknown>>();
  return (name, work) => {
    const result = (tails.get(name) ?? Promise.resolve()).then(work);
    const forget = (): void => {
      if (tails.get(name) === tail) tails.delete(name);
    };
    const tail: Promise<void> = result.then(forget, forget);
    tails.set(name, tail);
    return result;
  };
}
