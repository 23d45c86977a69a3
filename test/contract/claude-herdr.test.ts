import { noHerdr } from '../support/herdr/real.ts';
import { startHerdr } from '../support/herdr/server.ts';
import { suiteNeeding } from '../support/needs.ts';
import { agentSuite } from './agent-suite.ts';
import { claude } from './claude.ts';
import { CLAUDE, notInstalled } from './programs.ts';

async function prepare(box, planted) {
  const herdr = await startHerdr(box, { planted });
  return { ...herdr, type: (pane_id, text) => herdr.call('pane.send_text', { pane_id, text }) };
}

suiteNeeding(
  noHerdr ?? notInstalled(CLAUDE),
  'the real Claude Code in herdr',
  () => agentSuite(claude, 'herdr', prepare),
  {
    optional: true,
  },
);
