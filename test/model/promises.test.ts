import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { lmdbStore } from '../../src/adapters/storage/lmdb.ts';
import { memoryStore } from '../../src/adapters/storage/memory.ts';
import { modelSuite } from './suite.ts';

describe('on the memory store', () => modelSuite(() => memoryStore));

describe('on the lmdb store', () => modelSuite((box) => () => lmdbStore(mkdtempSync(join(box.dir, 'store-')))));
