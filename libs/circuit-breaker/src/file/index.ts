export type { RulesSource } from '../options/rules-source.js';
export { rulesFile, type RulesFileOptions } from './rules-file.js';
