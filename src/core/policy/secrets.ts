import type { GatewaySettings } from '../config/gateway.ts';
import { allTiers, gatewaysOf } from '../config/lookup.ts';
import type { Config } from '../config/schema.ts';
import type { Rules } from '../model/records/rules.ts';
import { withoutWhitespace } from '../util/text.ts';
import type { Environment } from './guard.ts';

/** Shorter values would redact ordinary words. */
const MIN_LENGTH = 8;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL/i;
const URL_WITH_PASSWORD = /:\/\/[^/\s]*:[^/\s]*@/;

export const secretVariablesOf = ({ token_env, headers_env = {} }: GatewaySettings): string[] =>
  [token_env ?? [], Object.values(headers_env)].flat();

const gatewayVariablesOf = (config: Config): string[] =>
  allTiers(config).flatMap(gatewaysOf).flatMap(secretVariablesOf);

function isSecret(config: Config, name: string, value = ''): boolean {
  return (
    SECRET_NAME.test(name) ||
    URL_WITH_PASSWORD.test(value) ||
    name === config.storage.password_env ||
    gatewayVariablesOf(config).includes(name)
  );
}

/** The daemon's variables that the config asks for by name. */
export const variablesOf = (config: Config): string[] =>
  [
    gatewayVariablesOf(config),
    allTiers(config).flatMap((tier) => tier.pass_env),
    config.storage.password_env ?? [],
  ].flat();

/** A diff puts a sign before each line of a key, so its random-looking lines are secrets by themselves too. */
const withLines = (secret: string): string[] => [
  secret,
  ...secret.split('\n').flatMap((line) => (/[A-Za-z\d+/]{20}/.test(line) ? line.trim() : [])),
];

/** The values that must never be quoted. `earlier` adds those of tiers that may have left the config. */
export function secretsOf(config: Config, env: Environment, earlier: Rules[] = []): string[] {
  const names = ['BRIDGED_TOKEN', ...variablesOf(config), ...earlier.flatMap((rules) => rules.pass_env)];
  return [
    ...names.filter((name) => isSecret(config, name, env[name])),
    ...earlier.flatMap((rules) => rules.token_env ?? []),
  ]
    .flatMap((name) => withLines(env[name] ?? ''))
    .filter(
      (value, at, all) =>
        withoutWhitespace(value).length >= MIN_LENGTH && all.findIndex((one) => one.trim() === value.trim()) === at,
    );
}

export const withoutSecrets = (config: Config, env: Environment): Environment =>
  Object.fromEntries(Object.entries(env).filter(([name, value]) => !isSecret(config, name, value)));

/** Looks only for the secret's start, which spares a copy of a long text that holds no secret. */
function mayHold(text: string, secret: string): boolean {
  const start = Array.from(secret.slice(0, MIN_LENGTH), (character) => character.replace(/[^\w\u0080-\uffff]/, '\\$&'));
  return new RegExp(start.join('\\s*')).test(text);
}

/** White space is ignored, since a terminal breaks a secret wherever its row ends. */
export function redact(text: string, secret: string): string {
  const wanted = withoutWhitespace(secret);
  const parts = wanted && mayHold(text, wanted) ? withoutWhitespace(text).split(wanted) : [];
  if (parts.length < 2) return text;
  let at = 0;
  const isSpace = (): boolean => /\s/.test(text[at] ?? '');
  const skip = (characters: number): void => {
    for (let left = characters; left > 0; at++) if (!isSpace()) left--;
  };
  const kept = parts.map((part) => {
    const from = at;
    skip(part.length);
    while (isSpace()) at++;
    const before = text.slice(from, at);
    skip(wanted.length);
    return before;
  });
  return kept.join('[secret]');
}

/** Line by line, since a diff whose lines were joined could no longer be read. */
export const redactDiff = (diff: string, redactText: (text: string) => string): string =>
  redactText(diff) === diff ? diff : diff.replace(/.+/g, (line) => line.charAt(0) + redactText(line.slice(1)));

/** How much of a streamed text is safe to show. The rest matches the start of the secret, which the next piece may complete. */
export function safeLength(text: string, secret: string): number {
  for (let at = Math.max(0, text.length - secret.length); at < text.length; at++)
    if (text[at] === secret[0] && secret.startsWith(text.slice(at))) return at;
  return text.length;
}
