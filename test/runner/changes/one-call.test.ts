import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { edit, LINES, running, sh, startInRepo } from '../../support/folder.ts';
import { suiteNeeding, without } from '../../support/needs.ts';

suiteNeeding(without('git'), 'from the working tree to an applied change', () => {
  test("promise 9: one call takes the lead's uncommitted work to a checked change beside it, and leaves git's state alone", async () => {
    const verify = { command: sh('grep -q fixed a.txt && grep -q draft new.txt && grep -q staged b.txt') };
    const { box, git, delegate, read, write, diff, undo, idle } = await startInRepo({
      tier: { verify },
      files: { 'a.txt': LINES, 'b.txt': '' },
    });
    write({ 'b.txt': 'stashed' });
    git('stash', '-q');
    write({ 'b.txt': 'staged' });
    git('add', 'b.txt');
    write({ 'a.txt': LINES.replace('1', 'mine'), 'new.txt': 'draft' });
    const state = () => [
      git('rev-parse', 'HEAD', 'stash'),
      git('branch'),
      readFileSync(join(box.project, '.git/index'), 'hex'),
    ];
    const before = state();

    const task = await delegate(running(edit(9, 'fixed')));
    expect(task).toMatchObject({
      phase: 'done',
      verification: { passed: true },
      changes: {
        state: 'applied',
        branch: expect.stringMatching(/^refs\/bridged\//),
        files: [{ path: 'a.txt', added: 1, removed: 1 }],
      },
    });
    expect([task.warning, task.verification.stale]).toEqual([undefined, undefined]);
    expect(read('a.txt')).toBe(LINES.replace('1', 'mine').replace('9', 'fixed'));
    expect(await diff(task)).toMatch(/^diff --git a\/a.txt b\/a.txt\n.*\n 8\n-9\n\+fixed\n$/s);
    expect((await undo(task)).body.changes.state).toBe('pending');
    expect(read('a.txt')).toBe(LINES.replace('1', 'mine'));
    await idle();
    expect(state()).toEqual(before);
    expect([git('rev-parse', task.changes.branch), git('for-each-ref', 'refs/bridged').split('\n').length]).toEqual([
      task.changes.commit,
      1,
    ]);
  });
});
