import { noTmux, suiteNeeding } from '../support/needs.ts';
import { claudeSuite } from './claude-suite.ts';
import { CLAUDE, notInstalled } from './programs.ts';

suiteNeeding(noTmux ?? notInstalled(CLAUDE), 'the real Claude Code in tmux', () => {
  claudeSuite('tmux', (box, planted) => {
    box.tmuxIn(planted, 'new-session', '-d', 'sleep', '600');
    return {
      type: (pane, text) => box.tmux('send-keys', '-t', pane, '-l', text),
      screen: (pane) => box.tmux('capture-pane', '-p', '-t', pane),
    };
  });
});
