export interface Mount {
  path: string;
  /** A `hidden` file or folder looks empty. */
  access: 'read' | 'write' | 'hidden';
  /** What appears at `path`, if not the same path outside. */
  from?: string;
}

/** What a command may reach besides the system and the user's toolchains, which it can always read. */
export interface Box {
  cwd: string;
  /** A mount on a longer path wins, and of two on one path the later. One whose source does not exist is left out. */
  mounts: Mount[];
  /** The machine's whole network, or a folder of Unix sockets, each named by the loopback port at which it appears. Default: none. */
  network?: 'open' | { sockets: string };
  /** A folder in which to keep package managers' downloads. Without it, the user's own can be read. */
  cache?: string;
  /** It keeps its terminal, where it would otherwise get a session of its own. */
  inTerminal?: boolean;
}

export interface Sandbox {
  /** Throws `sandbox_unavailable`, with the cause and the ways out, unless a sandbox can be made. */
  require(): Promise<void>;
  /** Returns the argv that runs `argv` in the box. Start it with `env`. Killing it ends every process in the box. */
  wrap(box: Box, argv: string[], env: Record<string, string | undefined>): Promise<string[]>;
}
