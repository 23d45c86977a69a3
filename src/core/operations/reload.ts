import { BridgeError } from '../util/errors.ts';
import { OWNER, operation } from './operation.ts';

export const reloadConfig = operation(OWNER, {}, async ({ core }) => {
  if (!core.configFile) throw new BridgeError('conflict', 'This process was not given its config as a file.');
  const reloaded = await core.configFile.reload();
  core.log.info(reloaded, 'config reloaded');
  return reloaded;
});
