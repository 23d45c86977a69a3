import type { ModelApi } from '../../core/config/agents.ts';
import { MODEL_APIS } from '../gateway.ts';

/** Where a gateway may serve that API, likeliest first. All are on the host of its `base_url`. */
export const endpointsOf = (baseUrl: string, api: ModelApi): string[] => [MODEL_APIS[api].url(baseUrl)];
