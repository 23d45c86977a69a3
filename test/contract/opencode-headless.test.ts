import { suiteNeeding } from '../support/needs.ts';
import { agentSuite } from './agent-suite.ts';
import { opencode } from './opencode.ts';
import { notInstalled, OPENCODE } from './programs.ts';

suiteNeeding(notInstalled(OPENCODE), 'the real OpenCode over ACP', () => agentSuite(opencode, 'headless'));
