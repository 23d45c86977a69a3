import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as Jsonc from 'jsonc-parser';
import type { Lead, McpServer } from '../../../core/ports/agent-descriptor.ts';
import {
  atLeast,
  changesTo,
  commandLineOf,
  type Entry,
  installed,
  kept,
  readOr,
  save,
  TOOL_TIMEOUT_S,
  wordsOf,
} from '../lead-files.ts';

// jsonc-parser's ES build does not load on Node, and a bundler would choose that build.
const jsonc: typeof Jsonc = createRequire(import.meta.url)('jsonc-parser');

const openCodeEntry = (server: McpServer, earlier?: Entry): Entry => ({
  ...(!earlier?.url && {
    type: 'local',
    command: commandLineOf(server, earlier?.command ? wordsOf(earlier.command) : undefined),
  }),
  timeout: atLeast(TOOL_TIMEOUT_S * 1000, earlier?.timeout),
});

export const opencodeLead: Lead = {
  title: 'OpenCode',
  entry: (server) => `// In opencode.json\n${JSON.stringify({ mcp: { bridged: openCodeEntry(server) } })}`,
  install(server, { folder }) {
    const path = join(folder, existsSync(join(folder, 'opencode.jsonc')) ? 'opencode.jsonc' : 'opencode.json');
    const saved = readOr(path, '');
    const text = saved.trim() ? saved : '{}\n';
    const errors: Jsonc.ParseError[] = [];
    const earlier: Entry | undefined = jsonc.parse(text, errors, { allowTrailingComma: true })?.mcp?.bridged;
    if (errors.length) throw new Error(`${path} is not valid JSON, and was left as it is.`);
    const changes = changesTo(earlier ?? {}, openCodeEntry(server, earlier));
    if (earlier && changes.length === 0) return kept(path, earlier);
    const formattingOptions = { insertSpaces: true, tabSize: 2 };
    const withKey = (json: string, [key, value]: [string, unknown]): string =>
      jsonc.applyEdits(json, jsonc.modify(json, ['mcp', 'bridged', key], value, { formattingOptions }));
    save(path, changes.reduce(withKey, text));
    return installed(path, earlier);
  },
};
