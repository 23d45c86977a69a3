import { noHerdr } from '../support/herdr/real.ts';
import { herdrSuite } from '../support/herdr/suite.ts';
import { suiteNeeding } from '../support/needs.ts';

suiteNeeding(noHerdr, 'the real herdr', () => herdrSuite(), { optional: true });
