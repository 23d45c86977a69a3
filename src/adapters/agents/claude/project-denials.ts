import type { Launch } from '../../../core/ports/run.ts';
import { readProjectSettings } from '../conventions/settings.ts';

const FILES = ['.claude/settings.json', '.claude/settings.local.json'];
/**
 * In a terminal, Claude Code opens a dialog about a malformed rule, and the worker would never start. A rule for MCP tools
 * is left out too: a worker's only server is bridged's, and it cannot reply without that.
 */
const WELL_FORMED = [
  /^[A-Z]\w*$/,
  /^WebFetch\(domain:.+\)$/s,
  // `:*` marks the end of a command's prefix, and is allowed nowhere else.
  /^Bash\(((?!:\*).)+(:\*)?\)$/s,
  /^(?!WebFetch|WebSearch)[A-Z]\w*\(((?!:\*).)+\)$/s,
];
/** `//path` and `~/path` mean the same in any file. */
const PROJECT_PATH_RULE = /^(Read|Edit)\((?!\/\/|~|!)(.+)\)$/;

/** A path in a rule starts from the project's folder, and in the worker's settings it would start from another. */
function anchored(rule: string, folders: string[]): string[] {
  const [, tool, path] = PROJECT_PATH_RULE.exec(rule) ?? [];
  if (!path) return [rule];
  const name = path.replace(/^\.\//, '');
  // As in .gitignore, a name with no slash inside it matches at any depth.
  const rest = /\/./.test(name) ? name.replace(/^\//, '') : `**/${name}`;
  return folders.map((folder) => `${tool}(/${folder.replace(/[[\]()\\]/g, '*')}/${rest})`);
}

/** The deny rules of the project's own settings for Claude Code. */
export async function projectDenials(launch: Launch): Promise<string[]> {
  const rules = (await readProjectSettings(launch, FILES)).flatMap(({ folders, settings }) =>
    [settings.permissions?.deny]
      .flat()
      .filter((rule) => typeof rule === 'string')
      .filter((rule) => WELL_FORMED.some((form) => form.test(rule)))
      .flatMap((rule) => anchored(rule, folders)),
  );
  return [...new Set(rules)];
}
