import type { JsonSchema } from '@valibot/to-json-schema';
import type * as v from 'valibot';
import manifest from '../../../package.json' with { type: 'json' };
import { AGENT_NAME_TITLE } from '../../core/config/agents.ts';
import { subscribe } from '../../core/operations/subscribe.ts';
import * as schemas from '../../core/views/schemas.ts';
import { jsonSchemaOf } from '../json-schema.ts';
import { methodAndPath, type RouteName } from './paths.ts';
import { ROUTE_LIST, type Route } from './routes.ts';

const SCHEMAS = Object.entries(schemas) as [string, v.GenericSchema][];

const json = (schema: object): object => ({ content: { 'application/json': { schema } } });

const answerOf = (description: string, shape: v.GenericSchema): object => ({
  description,
  ...json({ $ref: `#/components/schemas/${SCHEMAS.find(([, other]) => other === shape)?.[0]}` }),
});

const FAILS = { default: answerOf('A refusal.', schemas.Failure) };

const pathParameters = (path: string): string[] => [...path.matchAll(/:(\w+)/g)].map(([, name]) => name as string);

function inputOf(method: string, path: string, input: v.GenericSchema): object & { parameters: object[] } {
  const { properties = {}, required = [], ...rest }: JsonSchema = jsonSchemaOf(input);
  const inPath = pathParameters(path);
  const others = Object.entries(properties).filter(([name]) => !inPath.includes(name));
  const parameters: object[] = inPath.map((name) => ({ name, in: 'path', required: true, schema: properties[name] }));
  if (method !== 'POST')
    return { parameters: [...parameters, ...others.map(([name, schema]) => ({ name, in: 'query', schema }))] };
  const needed = required.filter((name) => !inPath.includes(name));
  const body = json({ ...rest, properties: Object.fromEntries(others), required: needed });
  return { parameters, ...(others.length > 0 && { requestBody: { required: needed.length > 0, ...body } }) };
}

function describe(name: RouteName, { summary, operation, output, also, idempotent }: Route): object {
  const input = inputOf(...methodAndPath(name), operation.input);
  if (idempotent) input.parameters.push({ name: 'Idempotency-Key', in: 'header', schema: { type: 'string' } });
  const responses = {
    ...(output && { [also === 201 ? 201 : 200]: answerOf('The answer.', output) }),
    ...(output && also === 202 && { 202: answerOf('The task has not ended.', output) }),
    ...((!output || also === 204) && { 204: { description: 'Nothing.' } }),
    ...FAILS,
  };
  return { operationId: name, summary, description: `Open to: ${operation.roles.join(', ')}.`, ...input, responses };
}

const plain = (operationId: string, summary: string, type: string): object => ({
  operationId,
  summary,
  responses: { 200: { description: 'The answer.', content: { [type]: {} } }, ...FAILS },
});

const withAgentNames = (schema: JsonSchema, agents: string[]): JsonSchema =>
  JSON.parse(JSON.stringify(schema), (_, part) =>
    part?.title === AGENT_NAME_TITLE ? { enum: agents, type: 'string' } : part,
  );

export function openApiDocument(url: string, agents: string[]): object {
  const paths: Record<string, object> = {
    '/healthz': {
      get: {
        operationId: 'health',
        summary: 'See whether it is up.',
        security: [],
        responses: { 200: answerOf('The answer.', schemas.Health), ...FAILS },
      },
    },
    '/events': {
      get: {
        ...plain('events', 'Follow tasks and workers.', 'text/event-stream'),
        ...inputOf('GET', '', subscribe.input),
      },
    },
    '/metrics': { get: plain('metrics', 'Read the metrics.', 'text/plain') },
    '/openapi.json': { get: plain('openapi', 'Read this document.', 'application/json') },
    '/hooks/{agent}': {
      post: {
        ...plain('hook', "Take an agent's own hook payload.", 'application/json'),
        parameters: [{ name: 'agent', in: 'path', required: true, schema: { type: 'string' } }],
        requestBody: json({ type: 'object' }),
      },
    },
  };
  for (const [name, route] of ROUTE_LIST) {
    const [method, path] = methodAndPath(name);
    const template = path.replace(/:(\w+)/g, '{$1}');
    paths[template] = { ...paths[template], [method.toLowerCase()]: describe(name, route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: manifest.name, version: manifest.version, description: manifest.description },
    servers: [{ url }],
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: Object.fromEntries(SCHEMAS.map(([name, shape]) => [name, withAgentNames(jsonSchemaOf(shape), agents)])),
    },
  };
}
