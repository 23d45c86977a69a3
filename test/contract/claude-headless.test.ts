import { suiteNeeding } from '../support/needs.ts';
import { claudeSuite } from './claude-suite.ts';
import { CLAUDE, CLAUDE_ACP, notInstalled } from './programs.ts';

suiteNeeding(notInstalled(CLAUDE, CLAUDE_ACP), 'the real Claude Code over ACP', () => claudeSuite('headless'));
