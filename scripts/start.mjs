// Runs the source on whichever runtime started this. Node needs a loader for TypeScript.
if (!process.versions.bun) await import('tsx');
await import('../src/entry/main.ts');
