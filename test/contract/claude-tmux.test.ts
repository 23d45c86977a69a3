import { noTmux, suiteNeeding } from '../support/needs.ts';
import { agentSuite, inTmux } from './agent-suite.ts';
import { claude } from './claude.ts';
import { CLAUDE, notInstalled } from './programs.ts';

suiteNeeding(noTmux ?? notInstalled(CLAUDE), 'the real Claude Code in tmux', () => agentSuite(claude, 'tmux', inTmux));
