import type { ModelApi } from '../../../core/config/agents.ts';
import type { WorkerApi } from './api.ts';
import { chat } from './chat.ts';
import { messages } from './messages.ts';
import { responses } from './responses.ts';

export const APIS = { chat, messages, responses } satisfies Record<ModelApi, WorkerApi>;
