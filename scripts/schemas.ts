// Writes the two files that are generated from the valibot schemas. A test fails when they are out of date.
import { writeFileSync } from 'node:fs';
import { configJsonSchema } from '../src/adapters/config/json-schema.ts';
import { openApiDocument } from '../src/handlers/rest/openapi.ts';

const write = (path: string, value: object): void => writeFileSync(path, `${JSON.stringify(value, null, 1)}\n`);

write('docs/openapi.json', openApiDocument('http://127.0.0.1:8765'));
write('bridged.schema.json', configJsonSchema());
