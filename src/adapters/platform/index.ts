import { linux } from './linux.ts';
import { macos } from './macos.ts';
import type { Platform } from './platform.ts';

export const platform: Platform = process.platform === 'linux' ? linux() : macos();
