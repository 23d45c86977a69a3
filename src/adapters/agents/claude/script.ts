// Claude Code's PermissionRequest hook and, for a tier with denials, its PreToolUse hook.

import { json } from 'node:stream/consumers';
import { writeAnswer } from '../hook-answer.ts';
import { askPermission, checkTool } from '../scripts/client.ts';

const event = (await json(process.stdin)) as { hook_event_name: string; tool_name?: string };
const answer =
  event.hook_event_name === 'PreToolUse' ? checkTool('claude', event) : askPermission('claude', event, writeAnswer);
console.log(JSON.stringify(await answer));
