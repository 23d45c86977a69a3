export interface Mount {
  /** It may begin with `~`, or be relative to the project's folder. */
  path: string;
  /** A `hidden` file or folder looks empty. */
  access: 'read' | 'write' | 'hidden';
  /** What appears at `path`, if not the same path outside. */
  from?: string;
  /** Globs of the files in it that are hidden. One with a slash may begin at any folder from `path` down to the box's `cwd`. */
  denyRead?: string[];
}

/** What a command may reach besides the system and the user's toolchains, which it can always read. */
export interface Box {
  cwd: string;
  /** A mount on a longer path wins, and of two on one path the later. One whose source does not exist is left out. */
  mounts: Mount[];
  /** Words of a command line. The programs and scripts among them can be run, wherever they are installed. */
  programs?: string[];
  /** The machine's whole network, with the user's settings for package registries, or the folder of an open `Gate`. Default: none. */
  network?: 'open' | { gate: string };
  /** A folder in which to keep package managers' downloads. Without it, the user's own can be read. */
  cache?: string;
  /** It keeps its terminal, where it would otherwise get a session of its own. */
  inTerminal?: boolean;
}

/** A box's only way out to the network. A box outlives its gate, and uses the next one that opens in the same folder. */
export interface Gate {
  folder: string;
  /** Entries of `sandbox.hosts`. */
  hosts: string[];
  /** The daemon's own URLs, which the box reaches on its loopback, at the same ports. */
  services: string[];
  /** The proxy variables that connections to `hosts` follow. */
  env: Record<string, string | undefined>;
  /** `entry` is what `sandbox.hosts` lacks. */
  onRefused(entry: string): void;
}

export interface Sandbox {
  /** Throws `sandbox_unavailable`, with the cause and the ways out, unless a sandbox can be made for work in that folder. */
  require(folder: string): Promise<void>;
  /** Returns the argv that runs `argv` in the box. Start it with `env`. Killing it ends every process in the box. */
  wrap(box: Box, argv: string[], env: Record<string, string | undefined>): Promise<string[]>;
  /** Resolves to the function that closes the gate, with all its connections. */
  open(gate: Gate): Promise<() => Promise<void>>;
}
