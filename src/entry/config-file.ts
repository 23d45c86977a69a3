import type { ConfigSource } from '../cli/wiring.ts';
import { planReload } from '../core/config/reload.ts';
import type { Config } from '../core/config/schema.ts';
import type { Environment } from '../core/policy/guard.ts';
import { secretsOf, variablesOf } from '../core/policy/secrets.ts';
import type { ConfigFile } from '../core/ports/config-file.ts';
import { BridgeError, messageOf } from '../core/util/errors.ts';

/** A reload changes `config` in place, and adds the new config's secrets to `secrets`. */
export function reloadable(config: Config, secrets: string[], env: Environment, source: ConfigSource): ConfigFile {
  const listeners = new Set<(changed: string[]) => unknown>();

  function read(): ReturnType<ConfigSource['read']> {
    try {
      return source.read();
    } catch (error) {
      throw new BridgeError('invalid_request', messageOf(error), 'The daemon keeps the config that it has.');
    }
  }

  return {
    staleNotice: source.staleNotice,
    onReload(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    async reload() {
      const found = read();
      const { next, changed, needsRestart } = planReload(config, found.config);
      secrets.push(...secretsOf(next, env).filter((secret) => !secrets.includes(secret)));
      // An optional key that has left the file is absent from `next`.
      for (const key of Object.keys(config)) Reflect.deleteProperty(config, key);
      Object.assign(config, next);
      found.adopt(needsRestart);
      if (changed.length > 0) await Promise.all([...listeners].map((listener) => listener(changed)));
      const unset_variables = [...new Set(variablesOf(config))].filter((name) => !env[name]);
      return { changed, needs_restart: needsRestart, unset_variables };
    },
  };
}
