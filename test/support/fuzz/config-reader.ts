// Reads each config file that its parent names, and says how that went. Nothing that a config names is run or reached.

import { loadConfigFile } from '../../../src/adapters/config/file.ts';
import { allTiers, providerOf, publicUrlOf } from '../../../src/core/config/lookup.ts';

process.on('message', (path) => {
  try {
    const config = loadConfigFile(path).config;
    process.send({ read: [publicUrlOf(config), allTiers(config).map(providerOf)] });
  } catch (error) {
    process.send({ refused: `${error}` });
  }
});
