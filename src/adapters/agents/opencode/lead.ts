import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Lead, McpServer } from '../../../core/ports/agent-descriptor.ts';
import { loadJsonc, parseJsonc } from '../jsonc.ts';
import {
  atLeast,
  changesTo,
  commandLineOf,
  type Entry,
  installed,
  kept,
  openUserFile,
  TOOL_TIMEOUT_S,
  wordsOf,
} from '../lead-files.ts';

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
    const file = openUserFile(path);
    const text = file.text.trim() ? file.text : '{}\n';
    const config = parseJsonc(text);
    if (!config) throw new Error(`${path} is not valid JSON, and was left as it is.`);
    const earlier = config.mcp?.bridged as Entry | undefined;
    const changes = changesTo(earlier ?? {}, openCodeEntry(server, earlier));
    if (earlier && changes.length === 0) return kept(path, earlier);
    const jsonc = loadJsonc();
    const formattingOptions = { insertSpaces: !/^\t/m.test(text), tabSize: 2 };
    const withKey = (json: string, [key, value]: [string, unknown]): string =>
      jsonc.applyEdits(json, jsonc.modify(json, ['mcp', 'bridged', key], value, { formattingOptions }));
    file.save(changes.reduce(withKey, text));
    return installed(path, earlier);
  },
};
