// A typed client of the REST API, for any runtime that has `fetch`.
import { EventSourceParserStream } from 'eventsource-parser/stream';
import type * as v from 'valibot';
import { BridgeError, errorFrom, type Problem } from './core/util/errors.ts';
import type { HealthView, SessionView, TaskView } from './core/views/schemas.ts';
import { methodAndPath, PATHS, type RouteName } from './handlers/rest/paths.ts';
import type { ROUTES } from './handlers/rest/routes.ts';

export interface ClientOptions {
  /** With the base path, if there is one. */
  url: string;
  token: string;
  fetch?(url: string, init: RequestInit): Promise<Response>;
}

interface CallOptions {
  signal?: AbortSignal;
}

type Routes = typeof ROUTES;
type InPath<Path> = Path extends `${string}:${infer Name}/${string}`
  ? Name
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;
type Input<Name extends RouteName> = v.InferInput<Routes[Name]['operation']['input']> &
  Record<InPath<(typeof PATHS)[Name]>, string>;
type Output<Name extends RouteName> = Routes[Name] extends { output: infer Shape extends v.GenericSchema }
  ? v.InferOutput<Shape> | (Routes[Name] extends { also: 204 } ? undefined : never)
  : undefined;
type Method<Name extends RouteName> =
  object extends Input<Name>
    ? (input?: Input<Name>, options?: CallOptions) => Promise<Output<Name>>
    : (input: Input<Name>, options?: CallOptions) => Promise<Output<Name>>;

export type BridgeEvent = { id?: string } & (
  | { event: 'task'; data: TaskView }
  | { event: 'worker'; data: SessionView & { removed?: true } }
  | { event: 'reset'; data: { message: string } }
);

/** A refusal is thrown as a `BridgeError`. */
export type Client = { [Name in RouteName]: Method<Name> } & {
  health(options?: CallOptions): Promise<HealthView>;
  /** Resolves once the stream is open, so that nothing after that is missed. */
  events(
    filter?: { task_id?: string; session?: string; after?: string },
    options?: CallOptions,
  ): Promise<ReadableStream<BridgeEvent>>;
};

export function createClient({ url, token, fetch: send = (...call) => fetch(...call) }: ClientOptions): Client {
  async function request(
    method: string,
    template: string,
    input: object = {},
    { signal }: CallOptions = {},
  ): Promise<Response> {
    const fields = new Map(Object.entries(input).filter(([, value]) => value !== undefined));
    const path = template.replace(/:(\w+)/g, (_, name) => {
      const value = fields.get(name);
      fields.delete(name);
      return encodeURIComponent(value);
    });
    const query = method === 'POST' || fields.size === 0 ? '' : `?${new URLSearchParams([...fields])}`;
    const response = await send(url.replace(/\/+$/, '') + path + query, {
      method,
      signal,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: method === 'POST' ? JSON.stringify(Object.fromEntries(fields)) : undefined,
    });
    if (response.ok) return response;
    const { error } = ((await response.json().catch(() => undefined)) ?? {}) as { error?: Problem };
    if (error?.code) throw errorFrom(error);
    throw new BridgeError('host_unavailable', `${url} answered ${response.status}, and not as bridged does.`);
  }

  const bodyOf = (response: Response): unknown => (response.status === 204 ? undefined : response.json());
  const methods = (Object.keys(PATHS) as RouteName[]).map((name) => [
    name,
    (input?: object, options?: CallOptions) => request(...methodAndPath(name), input, options).then(bodyOf),
  ]);
  return {
    ...Object.fromEntries(methods),
    health: (options?: CallOptions) => request('GET', '/healthz', {}, options).then(bodyOf),
    events: async (filter?: object, options?: CallOptions) =>
      serverSentEvents(await request('GET', '/events', filter, options)).pipeThrough(
        new TransformStream({
          transform: (event, into) => into.enqueue({ ...event, data: JSON.parse(event.data) } as BridgeEvent),
        }),
      ),
  };
}

const serverSentEvents = ({ body }: Response): ReadableStream<{ id?: string; event?: string; data: string }> =>
  (body as ReadableStream).pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
