import { suiteNeeding } from '../support/needs.ts';
import { agentSuite } from './agent-suite.ts';
import { claude } from './claude.ts';
import { CLAUDE, CLAUDE_ACP, notInstalled } from './programs.ts';

suiteNeeding(notInstalled(CLAUDE, CLAUDE_ACP), 'the real Claude Code over ACP', () => agentSuite(claude, 'headless'));
