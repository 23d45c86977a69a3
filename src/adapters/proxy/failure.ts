import { isJsonObject } from '../../core/util/json.ts';
import { truncate } from '../../core/util/text.ts';
import { asObject, asText, jsonIn, objectsIn } from './json.ts';
import * as known from './providers.ts';
import type { Json } from './translation.ts';

/**
 * - `rate_limited` and `gateway_error` may pass, so the call is retried.
 * - `overflow` and `refused` are about this request, so the agent is told.
 * - `no_route` means that the API may be at another path.
 * - Only the user can mend the rest.
 */
export type FailureKind =
  | 'rate_limited'
  | 'gateway_error'
  | 'overflow'
  | 'refused'
  | 'no_route'
  | 'bad_key'
  | 'no_credit'
  | 'unknown_model'
  | 'redirect';

export interface Failure {
  kind: FailureKind;
  /** The provider's own message, or why it could not be reached. It may hold the key. */
  words: string;
  /** Absent where the gateway gave no answer, or failed after a 200. */
  status?: number;
  retryAfterMs?: number;
  /** For an overflow: the window, if the server named it. */
  contextTokens?: number;
}

export class GatewayError extends Error {
  constructor(readonly failure: Failure) {
    super(failure.words);
  }
}

export const brokenAnswer = (words: string): GatewayError => new GatewayError({ kind: 'gateway_error', words });

const MOST_WORDS = 8000;
const MOST_PAGE_CHARS = 100_000;
const MOST_DEPTH = 8;
/** The fields in which servers wrap an error, the most exact first. */
const WRAPPERS = ['metadata', 'raw', 'error', 'response', 'x_groq', 'message', 'detail', 'msg'];
const CODES = ['type', 'code', 'status', 'n_ctx'];

/** Pydantic names the field apart from what is wrong with it. */
const complaintOf = ({ loc, msg }: Json): string =>
  `${[loc].flat().map(asText).filter(Boolean).join('.')}: ${asText(msg)}`;

/** An error's objects and texts. Other fields are left out, since some servers quote the prompt in them. */
function partsOf(value: unknown, depth = 0): (Json | string)[] {
  const inside = (values: unknown[]): (Json | string)[] => values.flatMap((inner) => partsOf(inner, depth + 1));
  if (depth > MOST_DEPTH) return [];
  if (typeof value === 'string') {
    const json = jsonIn(value);
    return typeof json === 'object' ? inside([json]) : [value.trim()].filter(Boolean);
  }
  if (Array.isArray(value))
    return asObject(value[0]).loc ? [objectsIn(value).map(complaintOf).join('; ')] : inside(value);
  if (!isJsonObject(value)) return [];
  // Beside a message, a text in `error` is only the status's name.
  const wrappers = WRAPPERS.filter((name) => !(name === 'error' && asText(value.error) && value.message));
  return [...inside(wrappers.map((name) => value[name])), value];
}

const textOfPage = (html: string): string =>
  html
    .slice(0, MOST_PAGE_CHARS)
    .replace(/<(script|style)\b.*?(<\/\1>|$)|<[^<>]*>/gis, ' ')
    .replace(/\s+/g, ' ');

/** The provider's own message in an error's body. */
export function wordsOf(body: string): string {
  const words = partsOf(body).find((part) => typeof part === 'string') ?? body;
  return truncate((/^\s*</.test(words) ? textOfPage(words) : words).trim(), MOST_WORDS);
}

/** The number that the first matching pattern captures. */
export const numberIn = (text: string, patterns: RegExp[]): number | undefined =>
  patterns.map((pattern) => Number(pattern.exec(text.replace(/(?<=\d),(?=\d{3})/g, ''))?.[1])).find((n) => n > 0);

function kindOf(status: number | undefined, text: string): FailureKind {
  const says = (patterns: RegExp[]): boolean => patterns.some((pattern) => pattern.test(text));
  if (status === 402) return 'no_credit';
  if (says(known.PASSING)) return 'gateway_error';
  if (says(known.HOPELESS)) return 'refused';
  if (says(known.SHORT_LIMIT) && (status ?? 0) < 500) return 'rate_limited';
  if (says(known.NO_CREDIT)) return 'no_credit';
  if (status === 429) return 'rate_limited';
  if (says(known.OVERFLOW)) return 'overflow';
  if (says(known.NO_ROUTE)) return 'no_route';
  if (status && (status >= 500 || [408, 409, 425].includes(status))) return 'gateway_error';
  if (says(known.UNKNOWN_MODEL)) return 'unknown_model';
  if (status === 401 || says(known.BAD_KEY)) return 'bad_key';
  if (says(known.REFUSED)) return 'refused';
  if (status === 403) return 'bad_key';
  if (status === 404 || status === 405) return 'no_route';
  return status && status >= 400 ? 'refused' : 'gateway_error';
}

function statusIn(errors: Json[], codes: string): number | undefined {
  const numbers = errors.flatMap(({ code, status, status_code }) => [code, status, status_code]);
  const own = numbers.map((n) => Number(typeof n === 'object' ? 0 : n)).find((n) => n >= 400 && n < 600);
  const status = own ?? known.STATUS_OF_CODE.find(([code]) => code.test(codes))?.[1];
  // The route has answered, so what was not found is something else.
  return status === 404 || status === 405 ? 400 : status;
}

function retryAfter(headers: Headers | undefined, now: number): number | undefined {
  const [ms, after] = [headers?.get('retry-after-ms') ?? '', headers?.get('retry-after') ?? ''];
  const number = /^\d{1,15}(\.\d+)?$/;
  if (number.test(ms)) return Math.ceil(Number(ms));
  if (number.test(after)) return Math.round(Number(after) * 1000);
  // Date.parse would read "-1" as a year.
  const date = /\d:\d\d/.test(after) ? Date.parse(after) : Number.NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - now);
}

/** Names only the host, since the rest of a URL may hold a secret. */
function redirectWords(location: string): string {
  const host = URL.canParse(location, 'x:/') && new URL(location, 'x:/').host;
  return `The gateway redirects to ${host || 'another path'}.`;
}

/** With no `status`, `body` is an error that came after a 200, as a chunk or an event. */
export function failureOf(status: number | undefined, body: string, headers?: Headers, now = Date.now()): Failure {
  if (status && status >= 300 && status < 400) {
    return { kind: 'redirect', status, words: redirectWords(headers?.get('location') ?? '') };
  }
  const words = wordsOf(body);
  const errors = partsOf(body).map(asObject);
  const codes = errors
    .flatMap((error) => CODES.map((name) => /^(string|number)$/.test(typeof error[name]) && `${name}=${error[name]}`))
    .filter(Boolean)
    .join(' ');
  const text = `${words}\n${truncate(codes, MOST_WORDS)}`;
  // Cerebras gives no reason for an overflow.
  const isSilentOverflow = !body.trim() && (status === 400 || status === 413);
  const kind = isSilentOverflow ? 'overflow' : kindOf(status ?? statusIn(errors, codes), text);
  const retryAfterMs = retryAfter(headers, now);
  const contextTokens = kind === 'overflow' && numberIn(text, known.WINDOW);
  return {
    kind,
    words: words || 'The gateway gave no reason.',
    ...(status !== undefined && { status }),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
    ...(contextTokens && { contextTokens }),
  };
}
