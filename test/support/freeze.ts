/** Stops this process's event loop, as a sleeping machine does. Resolves once the timers that fell due have fired. */
export function freeze(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  return new Promise((resolve) => setTimeout(resolve, 1));
}
