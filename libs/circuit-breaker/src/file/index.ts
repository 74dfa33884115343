export type { RulesSource } from '../config/rules-source.js';
export { rulesFile, type RulesFileOptions } from './rules-file.js';
