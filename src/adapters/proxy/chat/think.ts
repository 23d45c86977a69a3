const [OPEN, CLOSE] = ['<think>', '</think>'];

export interface Thought {
  reasoning: string;
  content: string;
}

/** How many characters at the end of the text may be the start of the closing tag. */
function partialClose(text: string): number {
  const tail = text.slice(-CLOSE.length);
  const start = tail.lastIndexOf('<');
  return start >= 0 && CLOSE.startsWith(tail.slice(start)) ? tail.length - start : 0;
}

/** Splits a leading `<think>` block from the pieces of a text. White space waits until something follows it. */
export function thinkSplitter(): (piece: string, isLast?: boolean) => Thought {
  let state: 'start' | 'opened' | 'thinking' | 'closed' | 'text' = 'start';
  let space = '';
  let held = '';
  return (piece, isLast = false) => {
    let reasoning = '';
    let text = held + piece;
    held = '';
    if (state === 'start') {
      const start = text.trimStart();
      space += text.slice(0, text.length - start.length);
      if (start.startsWith(OPEN)) [state, text] = ['opened', start.slice(OPEN.length)];
      else if (!start || (OPEN.startsWith(start) && !isLast)) [held, text] = [start, ''];
      else [state, text] = ['text', space + start];
    }
    if (state === 'opened') {
      text = text.trimStart();
      if (text) state = 'thinking';
    }
    if (state === 'thinking') {
      const close = text.indexOf(CLOSE);
      const end = close >= 0 ? close : text.length - (isLast ? 0 : partialClose(text));
      reasoning = text.slice(0, end);
      if (close >= 0) [state, text] = ['closed', text.slice(close + CLOSE.length)];
      else [held, text] = [text.slice(end), ''];
    }
    if (state === 'closed') {
      text = text.trimStart();
      if (text) state = 'text';
    }
    return { reasoning, content: text };
  };
}
