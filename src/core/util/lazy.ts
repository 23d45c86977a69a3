/** Calls `make` on first use only. Even a repeated `import()` looks for its file, which an upgrade may have removed. */
export function lazy<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}
