import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as Jsonc from 'jsonc-parser';
import type { Lead, McpServer } from '../../../core/ports/agent-descriptor.ts';
import { kept, readOr, save } from '../lead-files.ts';

// jsonc-parser's ES build does not load on Node, and a bundler would choose that build.
const jsonc: typeof Jsonc = createRequire(import.meta.url)('jsonc-parser');

const openCodeEntry = ({ argv }: McpServer): object => ({ type: 'local', command: argv });

export const opencodeLead: Lead = {
  title: 'OpenCode',
  entry: (server) => `// In opencode.json\n${JSON.stringify({ mcp: { bridged: openCodeEntry(server) } })}`,
  install(server, { folder }) {
    const path = join(folder, existsSync(join(folder, 'opencode.jsonc')) ? 'opencode.jsonc' : 'opencode.json');
    const text = readOr(path, '').trim() ? readOr(path, '') : '{}\n';
    const errors: Jsonc.ParseError[] = [];
    if (jsonc.parse(text, errors, { allowTrailingComma: true })?.mcp?.bridged) return kept(path);
    if (errors.length) throw new Error(`${path} is not valid JSON, and was left as it is.`);
    const formattingOptions = { insertSpaces: true, tabSize: 2 };
    return save(
      path,
      jsonc.applyEdits(text, jsonc.modify(text, ['mcp', 'bridged'], openCodeEntry(server), { formattingOptions })),
    );
  },
};
