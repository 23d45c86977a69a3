import { noTmux, suiteNeeding } from '../support/needs.ts';
import { agentSuite, inTmux } from './agent-suite.ts';
import { codex } from './codex.ts';
import { CODEX, notInstalled } from './programs.ts';

suiteNeeding(noTmux ?? notInstalled(CODEX), 'the real Codex in tmux', () => agentSuite(codex, 'tmux', inTmux));
