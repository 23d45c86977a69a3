// Claude Code's PermissionRequest hook.

import { json } from 'node:stream/consumers';
import { writeAnswer } from '../hook-answer.ts';
import { askPermission } from '../scripts/client.ts';

console.log(JSON.stringify(await askPermission('claude', await json(process.stdin), writeAnswer)));
