import { readFileSync } from 'node:fs';

/** The daemon writes this file beside a run's copy of a script. */
export const SETTINGS_FILE = 'script-settings.json';

export const readSettings = <Settings>(): Settings =>
  JSON.parse(readFileSync(new URL(SETTINGS_FILE, import.meta.url), 'utf8'));
