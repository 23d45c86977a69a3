// The scripts. The lead that does a job itself and the worker that is given it take the same steps, each one model call.
import { MODULES } from './project.ts';

export type Step = { search: string } | { read: string } | { edit: string; from: string; to: string } | { test: true };

export interface Job {
  task: string;
  steps: Step[];
  result: string;
  /** The project's tests fail until the job is done. */
  hasBug?: true;
  /** For a question: the lines that the answer rests on. */
  citations?: { path: string; lines: string }[];
}

const fixing = (to: string): Job => ({
  task: 'The test of discounted() fails. Find out why, and fix it.',
  hasBug: true,
  steps: [{ test: true }, { read: 'src/discount.js' }, { edit: 'src/discount.js', from: '1 +', to }, { test: true }],
  result: 'discounted() added the percentage to the price. It now takes it off.',
});

export const JOBS: Record<string, Job> = {
  'a small fix': fixing('1 -'),
  'a change over five files': {
    task: 'Every total in src is rounded to two digits. Have each of them round to four.',
    steps: [
      { search: 'Total =' },
      ...MODULES.flatMap((path): Step[] => [
        { read: path },
        { edit: path, from: 'amount, 0));', to: 'amount, 0), 4);' },
      ]),
      { test: true },
    ],
    result: 'The totals of the cart, invoice, refund, shipping and tax now round to four digits.',
  },
  'a question': {
    task: 'Where are amounts rounded, and is a discounted price ever rounded?',
    steps: [
      { search: 'round' },
      { read: 'src/money.js' },
      ...MODULES.map((path) => ({ read: path })),
      { search: 'discounted' },
      { read: 'src/discount.js' },
      { read: 'test/discount.test.js' },
    ],
    result: 'Each of the five totals calls round() of money.js, once, after adding up. discounted() never rounds.',
    citations: [
      { path: 'src/money.js', lines: '1' },
      { path: 'src/cart.js', lines: '3' },
      { path: 'src/discount.js', lines: '1' },
    ],
  },
};

/** The worker's edit is wrong, and it does nothing about the failed checks. */
export const BOTCHED_FIX: Job = fixing('2 +');
