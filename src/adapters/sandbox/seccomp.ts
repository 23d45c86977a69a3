// A system call filter for what namespaces leave open: typing into the terminal, and the user's kernel keyrings.

/** From Linux's `audit.h` and its tables of system calls. */
const ARCHITECTURES: Record<string, { audit: number; ioctl: number; keys: number[] }> = {
  x64: { audit: 0xc000003e, ioctl: 16, keys: [248, 249, 250] },
  arm64: { audit: 0xc00000b7, ioctl: 29, keys: [217, 218, 219] },
};
const TIOCSTI = 0x5412;
const TIOCLINUX = 0x541c;
/** x86-64's second numbering of its calls starts here. */
const X32 = 0x40000000;

/** Offsets in `struct seccomp_data`. */
const FIELDS = { call: 0, architecture: 4, secondArgument: 24 };
const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06];
const [ALLOW, FAIL_WITH_EPERM] = [0x7fff0000, 0x00050001];

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

const load = (field: number): Instruction => [LOAD, 0, 0, field];
const deny: Instruction = [RETURN, 0, 0, FAIL_WITH_EPERM];
const denyIfEqual = (value: number): Instruction[] => [[IF_EQUAL, 0, 1, value], deny];

/** The filter in classic BPF, or nothing on another architecture. */
export function seccompFilter(): Buffer | undefined {
  const own = ARCHITECTURES[process.arch];
  if (!own) return undefined;
  const program: Instruction[] = [
    // Another architecture's calls have other numbers, which would get around the rest.
    ...[load(FIELDS.architecture), [IF_EQUAL, 1, 0, own.audit] as Instruction, deny],
    ...[load(FIELDS.call), [IF_AT_LEAST, 0, 1, X32] as Instruction, deny],
    ...own.keys.flatMap(denyIfEqual),
    [IF_EQUAL, 1, 0, own.ioctl],
    [RETURN, 0, 0, ALLOW],
    load(FIELDS.secondArgument),
    ...[TIOCSTI, TIOCLINUX].flatMap(denyIfEqual),
    [RETURN, 0, 0, ALLOW],
  ];
  const bytes = Buffer.alloc(8 * program.length);
  for (const [index, [code, skipIfTrue, skipIfFalse, value]] of program.entries()) {
    bytes.writeUInt16LE(code, 8 * index);
    bytes.set([skipIfTrue, skipIfFalse], 8 * index + 2);
    bytes.writeUInt32LE(value, 8 * index + 4);
  }
  return bytes;
}
