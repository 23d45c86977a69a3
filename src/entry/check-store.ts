// Reads the embedded store in the folder that it is given. It is a process of its own, since a damaged file crashes lmdb.
import { readWholeStore } from '../adapters/storage/lmdb.ts';
import { EXIT_DAMAGED } from '../adapters/storage/lmdb-checks.ts';

await readWholeStore(process.argv[2] as string).catch(() => process.exit(EXIT_DAMAGED));
