// The commands that only read, with the flags that are known to keep them so on both GNU and BSD.

interface Usage {
  /** Matches one word of flags that needs no other word. */
  flags?: RegExp;
  /** Matches a flag whose value is the next word. The value is never a file. */
  valued?: RegExp;
  /** Matches a first operand that is no file. */
  script?: RegExp;
  maxFiles?: number;
}

const COUNTED: Usage = { flags: /^-([qv]|[nc]?\d+|n[-+]\d+|-(lines|bytes)=[-+]?\d+)$/, valued: /^-[nc]$/ };

const USAGES = new Map<string, Usage>(
  Object.entries({
    cat: { flags: /^-[AbenstvET]+$/ },
    cut: { flags: /^-(s|d.|[bcf][\d,-]+)$/, valued: /^-[bcdf]$/ },
    grep: {
      flags:
        /^-([EFGHILPabchilnoqrsvwx]+|[ABCm]\d+|-(color|colour)(=\w+)?|-(include|exclude|exclude-dir)=.*|-line-buffered)$/,
      valued: /^-[ABCem]$/,
      script: /^/,
    },
    head: COUNTED,
    ls: { flags: /^-[1AFRSadhilprst]+$/ },
    nl: { flags: /^-ba$/ },
    pwd: { flags: /^-[LP]$/, maxFiles: 0 },
    rg: { flags: /^-([FHINScilnoqsvwx]+|[ABCm]\d+|-files|-hidden|-no-heading)$/, valued: /^-[ABCegmt]$/, script: /^/ },
    sed: { flags: /^-n$/, script: /^\d+(,(\d+|\$))?p$/ },
    sort: { flags: /^-([Vbdfghnrsu]+|t.|k[\d,.bfghnr]+)$/, valued: /^-[kt]$/ },
    tail: COUNTED,
    // A second file would be written.
    uniq: { flags: /^-[cdiu]+$/, maxFiles: 1 },
    wc: { flags: /^-[Lclmw]+$/ },
  }),
);

const READS_NOTHING = ['echo', 'true', 'false'];

/** The files and folders that a command reads, or nothing if it may do more than read. */
export function pathsReadBy([name = '', ...args]: string[]): string[] | undefined {
  if (READS_NOTHING.includes(name)) return [];
  const usage = USAGES.get(name);
  if (!usage) return undefined;
  const isSearch = name === 'grep' || name === 'rg';
  const [flags, operands]: [string[], string[]] = [[], []];
  for (let at = 0; at < args.length; at++) {
    const word = args[at] as string;
    if (word === '--' && operands.length === 0) {
      operands.push(...args.slice(at + 1));
      break;
    }
    if (!word.startsWith('-')) operands.push(word);
    // After an operand, some systems take a flag, and its value, for files.
    else if (operands.length > 0 && !isSearch) return undefined;
    else if (usage.flags?.test(word)) flags.push(word);
    else if (usage.valued?.test(word) && (operands.length === 0 || /^\d+$/.test(args[at + 1] ?? ''))) {
      flags.push(word);
      at++;
    } else return undefined;
  }
  if (usage.script && !flags.includes('-e') && !flags.includes('--files')) {
    const script = operands.shift();
    if (script === undefined || !usage.script.test(script)) return undefined;
  }
  // `tail +1f` and `sort +1` are old spellings of flags.
  if (operands.length > (usage.maxFiles ?? operands.length) || operands.some((word) => /^[-+]/.test(word)))
    return undefined;
  const readsFolder = name === 'ls' || name === 'rg' || (name === 'grep' && flags.some((word) => /^-\w*r/.test(word)));
  return operands.length === 0 && readsFolder ? ['.'] : operands;
}
