import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@cfworker/json-schema';
import { expect } from 'vitest';
import { ROOT } from './sandbox.ts';

export const DOCUMENT = JSON.parse(readFileSync(join(ROOT, 'docs/openapi.json'), 'utf8'));

export const OPERATIONS = Object.entries(DOCUMENT.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
);

/** The document allows further fields, for later releases. This release must send none. */
const closed = (schema) =>
  JSON.parse(
    JSON.stringify(schema, (_, value) => (value?.properties ? { ...value, additionalProperties: false } : value)),
  );

const validators = new Map(
  Object.entries(DOCUMENT.components.schemas).map(([name, schema]) => [
    `#/components/schemas/${name}`,
    new Validator(closed(schema), '2020-12'),
  ]),
);

export async function expectAsDocumented({ operationId, responses }, response) {
  const described = responses[response.status] ?? (response.ok ? undefined : responses.default);
  expect(described, `${operationId} answered ${response.status}`).toBeDefined();
  const validator = validators.get(described.content?.['application/json']?.schema?.$ref);
  if (validator) expect(validator.validate(await response.clone().json()).errors, operationId).toEqual([]);
}

/** A `fetch` that holds every answer to the document. */
export function checkedFetch() {
  const reached = new Set();
  return {
    reached,
    async fetch(url, init) {
      const matches = ({ path, method }) =>
        method === init.method && new RegExp(`^${path.replace(/\{\w+\}/g, '[^/]+')}$`).test(new URL(url).pathname);
      const [operation, response] = [OPERATIONS.find(matches), await fetch(url, init)];
      reached.add(operation.operationId);
      await expectAsDocumented(operation, response);
      return response;
    },
  };
}
