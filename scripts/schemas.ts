// Writes what is generated from the valibot schemas. A test fails when it is out of date.
import { readFileSync, writeFileSync } from 'node:fs';
import { AGENTS } from '../src/adapters/agents/index.ts';
import { configJsonSchema } from '../src/adapters/config/json-schema.ts';
import { openApiDocument } from '../src/handlers/rest/openapi.ts';
import { withKeyTables } from './config-tables.ts';

const write = (path: string, value: object): void => writeFileSync(path, `${JSON.stringify(value, null, 1)}\n`);

write(
  'docs/openapi.json',
  openApiDocument(
    'http://127.0.0.1:8765',
    AGENTS.map(({ name }) => name),
  ),
);
write('bridged.schema.json', configJsonSchema());
writeFileSync('docs/configuration.md', withKeyTables(readFileSync('docs/configuration.md', 'utf8')));
