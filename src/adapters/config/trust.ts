import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Project, usualStateDir } from './directories.ts';
import { writePrivately } from './private-files.ts';

export const digestOf = (config: Buffer): string => createHash('sha256').update(config).digest('hex');

const trustDir = (project: Project): string => join(usualStateDir(project), 'trusted');

const trustFile = (project: Project, config: Buffer): string => join(trustDir(project), digestOf(config));

/** A config can run commands and name gateways, and a project's may have come with a clone. */
export const trust = (project: Project, config: Buffer): void => writePrivately(trustFile(project, config), '');

export const wasEverTrusted = (project: Project): boolean => existsSync(trustDir(project));

export const isTrusted = (project: Project, config: Buffer): boolean => existsSync(trustFile(project, config));
