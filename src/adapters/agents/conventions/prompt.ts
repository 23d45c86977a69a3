export interface InstructionFile {
  /** Relative to the worker's folder. */
  name: string;
  text: string;
}

const INTRODUCTION = "The project's instructions follow. Where they differ, those of a deeper folder win.";
const CUT = '[Cut. The rest is in the file.]';
/** Below this, a file would be little more than its name. */
const MIN_FILE_BYTES = 200;
const USUAL_CONTEXT_TOKENS = 128_000;

/** An eighth of the window, at three bytes a token. */
export const instructionBytesFor = (contextTokens = USUAL_CONTEXT_TOKENS): number => (contextTokens * 3) / 8;

function cut(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= maxBytes) return text;
  // As part of a stream, half a character at the end is left out.
  const start = new TextDecoder().decode(bytes.subarray(0, maxBytes - CUT.length - 1), { stream: true });
  return `${start}\n${CUT}`;
}

/** One text of at most `maxBytes`. Short files stay whole, and the long ones share what is left equally. */
export function instructionsPrompt(files: InstructionFile[], maxBytes: number): string {
  let left = maxBytes - INTRODUCTION.length;
  let room = left;
  const sections = files
    .map(({ name, text }) => ({ text: `\n\n--- ${name} ---\n${text}` }))
    .filter(({ text }) => {
      room -= Math.min(Buffer.byteLength(text), MIN_FILE_BYTES);
      return room >= 0;
    });
  const shortestFirst = sections.toSorted((a, b) => Buffer.byteLength(a.text) - Buffer.byteLength(b.text));
  for (const [at, section] of shortestFirst.entries()) {
    section.text = cut(section.text, Math.floor(left / (sections.length - at)));
    left -= Buffer.byteLength(section.text);
  }
  return sections.length > 0 ? INTRODUCTION + sections.map(({ text }) => text).join('') : '';
}
