// The project that the lead's jobs are done in: a small library for a shop, with one failing test.

const PRICED = ['cart', 'invoice', 'refund', 'shipping', 'tax'];
const HELPERS = 12;

/** About 60 lines, of which a job changes one. */
const moduleOf = (name: string): string =>
  [
    "import { round } from './money.js';\n",
    `export const ${name}Total = (amounts) => round(amounts.reduce((sum, amount) => sum + amount, 0));\n`,
    ...Array.from(
      { length: HELPERS },
      (_, at) =>
        `/** The lines of the ${name} that are in group ${at}. */\nexport function ${name}Group${at}(lines) {\n  return lines.filter((line) => line.group === ${at} && line.quantity > 0);\n}\n`,
    ),
  ].join('\n');

const testOf = (body: string): string =>
  `import assert from 'node:assert';\nimport { test } from 'node:test';\n${body}\n`;

export const MODULES = PRICED.map((name) => `src/${name}.js`);

export const filesOf = (hasBug: boolean): Record<string, string> => ({
  'package.json': '{"type": "module", "scripts": {"test": "node --test"}}\n',
  'src/money.js': 'export const round = (amount, digits = 2) => Number(amount.toFixed(digits));\n',
  'src/discount.js': `export const discounted = (price, percent) => price * (1 ${hasBug ? '+' : '-'} percent / 100);\n`,
  ...Object.fromEntries(PRICED.map((name) => [`src/${name}.js`, moduleOf(name)])),
  'test/discount.test.js': testOf(
    "import { discounted } from '../src/discount.js';\ntest('a discount lowers the price', () => assert.equal(discounted(100, 50), 50));",
  ),
  ...Object.fromEntries(
    PRICED.map((name) => [
      `test/${name}.test.js`,
      testOf(
        `import { ${name}Total } from '../src/${name}.js';\ntest('${name} adds up', () => assert.equal(${name}Total([1, 2]), 3));`,
      ),
    ]),
  ),
});
