import which from 'which';
import type { Project } from '../adapters/config/places.ts';
import { findSocket, herdrClient } from '../adapters/hosts/herdr/client.ts';
import { type Config, parseConfig, requireTier } from '../core/config.ts';
import { type Clearance, guard, parseUrl } from '../core/guard.ts';

const NAME = 'default';
/** A local server may have to load the model first. */
const PROBE_MS = 30_000;

export interface QuickFlags {
  baseUrl: string;
  model: string;
  tokenEnv?: string;
}

async function claudeHost({ env }: Project): Promise<'auto' | 'headless' | undefined> {
  const has = async (program: string): Promise<boolean> =>
    Boolean(await which(program, { path: env.PATH ?? '', nothrow: true }));
  const hasHerdr = (): Promise<boolean> =>
    herdrClient(findSocket(env))
      .call('ping')
      .then(
        () => true,
        () => false,
      );
  if ((await has('claude')) && ((await has('tmux')) || (await hasHerdr()))) return 'auto';
  return (await has('claude-agent-acp')) ? 'headless' : undefined;
}

async function speaksMessages({ url, token }: NonNullable<Clearance['gateway']>, model: string): Promise<boolean> {
  const response = await fetch(`${url.replace(/\/v1$/, '')}/v1/messages`, {
    method: 'POST',
    redirect: 'error',
    signal: AbortSignal.timeout(PROBE_MS),
    headers: {
      authorization: `Bearer ${token}`,
      'anthropic-version': '2023-06-01',
      'content-type': 'application/json',
    },
    body: JSON.stringify({ model, max_tokens: 1, stream: true, messages: [{ role: 'user', content: 'Hi' }] }),
  });
  return response.ok && /"type":\s*"message(_start)?"/.test(await response.text());
}

/** Adds the default tier that the flags describe, and says which agent it runs and why. */
export async function withQuickTier(
  config: Config,
  project: Project,
  { baseUrl, model, tokenEnv }: QuickFlags,
): Promise<{ config: Config; said: string }> {
  const host = parseUrl(baseUrl)?.hostname;
  if (!host) throw new Error('--base-url must be an http or https URL, such as http://127.0.0.1:11434.');
  if (tokenEnv !== undefined && !/^[A-Za-z_]\w*$/.test(tokenEnv))
    throw new Error('--token-env must be the name of a variable, not the token.');
  const using = (agent: 'claude' | 'builtin', on?: 'auto' | 'headless'): Config => ({
    ...config,
    guard: { ...config.guard, allowlist: [...config.guard.allowlist, host] },
    default_tier: NAME,
    tiers: {
      ...config.tiers,
      ...parseConfig({ tiers: { [NAME]: { agent, host: on, base_url: baseUrl, model, token_env: tokenEnv } } }).tiers,
    },
  });
  const builtin = using('builtin');
  const { gateway } = guard(builtin, requireTier(builtin), project.env);

  const on = await claudeHost(project);
  if (on && gateway && (await speaksMessages(gateway, model).catch(() => false))) {
    return { config: using('claude', on), said: `Tier "${NAME}" runs Claude Code, since the endpoint speaks its API.` };
  }
  const reason = on ? 'the endpoint did not answer in the Anthropic Messages API' : 'no host here can run Claude Code';
  return { config: builtin, said: `Tier "${NAME}" runs the builtin agent, since ${reason}.` };
}
