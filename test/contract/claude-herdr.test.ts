import { noHerdr } from '../support/herdr/real.ts';
import { herdrForAgents } from '../support/herdr/server.ts';
import { suiteNeeding } from '../support/needs.ts';
import { agentSuite } from './agent-suite.ts';
import { claude } from './claude.ts';
import { CLAUDE, notInstalled } from './programs.ts';

const suite = () => agentSuite(claude, 'herdr', herdrForAgents);

suiteNeeding(noHerdr ?? notInstalled(CLAUDE), 'the real Claude Code in herdr', suite, { optional: true });
