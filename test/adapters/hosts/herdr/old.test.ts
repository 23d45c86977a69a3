import { describe } from 'vitest';
import { herdrSuite } from '../../../support/herdr/suite.ts';

describe('a fake herdr 0.7.4', () => herdrSuite(16));
