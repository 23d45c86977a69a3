// Reads each config file that its parent names, and says how that went. Nothing that a config names is run or reached.
import { loadConfig } from '../../../src/adapters/config/file.ts';
import { allTiers, providerOf, publicUrlOf } from '../../../src/core/config.ts';

process.on('message', (path) => {
  try {
    const config = loadConfig(path);
    process.send({ read: [publicUrlOf(config), allTiers(config).map(providerOf)] });
  } catch (error) {
    process.send({ refused: `${error}` });
  }
});
