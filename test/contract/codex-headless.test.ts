import { suiteNeeding } from '../support/needs.ts';
import { agentSuite } from './agent-suite.ts';
import { codex } from './codex.ts';
import { CODEX, CODEX_ACP, notInstalled } from './programs.ts';

suiteNeeding(notInstalled(CODEX, CODEX_ACP), 'the real Codex over ACP', () => agentSuite(codex, 'headless'));
