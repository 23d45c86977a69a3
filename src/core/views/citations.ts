// How citations read as text, and what a worker is told about them.

import type { CheckedCitation } from '../model/records/citation.ts';

export const CITATIONS_REQUIRED = 'Required: a reply with status "done" is refused without at least one.';

export const citationRevision = (problems: string): string =>
  `Your reply was not accepted:\n${problems}\nLook at the files, and call bridge_reply again with your whole result and all its \`citations\`, such as [{"path": "src/a.ts", "lines": "10-14"}].`;

export function citationsText(citations: CheckedCitation[] | undefined): string | undefined {
  if (!citations?.length) return undefined;
  const blocks = citations.map(({ path, lines, note, text }) => {
    const heading = `[${path}:${lines}]${note ? ` ${note}` : ''}`.replace(/[\s\p{Cc}]+/gu, ' ');
    return `${heading}\n${text}`;
  });
  return ['Cited lines, as bridged read them:', ...blocks].join('\n');
}
