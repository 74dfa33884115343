import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { testingKitSuite } from './suite.js';

testingKitSuite({ describe, it, expect, afterEach }, jest);
