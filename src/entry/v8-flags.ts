import { setFlagsFromString } from 'node:v8';

// Node's `fetch` parses HTTP in WebAssembly. Optimising that code costs more than it ever saves here, and delays the exit.
if (!process.versions.bun) setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up');
