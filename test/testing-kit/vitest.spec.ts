import { afterEach, describe, expect, it, vi } from 'vitest';
import { testingKitSuite } from './suite.js';

testingKitSuite({ describe, it, expect, afterEach }, vi);
