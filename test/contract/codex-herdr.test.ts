import { noHerdr } from '../support/herdr/real.ts';
import { herdrForAgents } from '../support/herdr/server.ts';
import { suiteNeeding } from '../support/needs.ts';
import { agentSuite } from './agent-suite.ts';
import { codex } from './codex.ts';
import { CODEX, notInstalled } from './programs.ts';

const suite = () => agentSuite(codex, 'herdr', herdrForAgents);

suiteNeeding(noHerdr ?? notInstalled(CODEX), 'the real Codex in herdr', suite, { optional: true });
