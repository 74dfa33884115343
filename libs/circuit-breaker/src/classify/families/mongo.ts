// The MongoDB driver and Mongoose.
import type { ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, matches, type Rule } from '../rules.js';

const DUPLICATE_KEY = 11000;

const RULES: readonly Rule[] = [
  ['timeout', 'name', /^Mongo(Network|Operation|WaitQueue)TimeoutError$/],
  ['timeout', 'message', /^Operation `[^`]*` buffering timed out/],
  ['reset', 'message', /^connection \S+ to \S+ closed$/],
  ['network', 'name', /^(Mongo(Network|ServerSelection|PoolCleared)|MongooseServerSelection)Error$/],
  ['failure', 'name', /^MongoWriteConcernError$/],
  ['retry', 'name', /^VersionError$/],
  ['client-error', 'name', /^DocumentNotFoundError$/],
  // Mongoose rejects a malformed id before it asks the server.
  ['ignore', 'name', /^CastError$/],
  ['bug', 'name', /^(BSON|MongoInvalidArgument|StrictMode|StrictPopulate|ObjectParameter)Error$/],

  // The server's codes. An operation ran past its time limit.
  ['timeout', 'code', /^(50|89|262)$/],
  // A host is unreachable, shutting down or no longer primary.
  ['failure', 'code', /^(6|7|91|189|9001|10107|11600|11602|13435|13436)$/],
  // Cosmos DB's 429.
  ['throttled', 'code', /^16500$/],
  // A write conflict, or a lock that is taken.
  ['retry', 'code', /^(24|112)$/],
  // The collection's validator rejected the document.
  ['client-error', 'code', /^121$/],
  // A bad value, a command that does not parse, a wrong type, or an update that cannot be applied.
  ['bug', 'code', /^(2|9|14|40|66)$/],
];

/** The labels of an error that no row above knows. */
const LABELS: readonly (readonly [finding: Finding, label: string])[] = [
  ['failure', 'SystemOverloadedError'],
  ['retry', 'TransientTransactionError'],
];

export function recogniseMongo(error: ErrorFields): Finding | undefined {
  const { name, message, code, errors, errorLabels } = error;
  if (code === DUPLICATE_KEY) return 'client-error';
  // Other validators use this name too, and may have been checking the dependency's answer. They list their errors.
  if (name === 'ValidationError' && typeof errors === 'object' && !Array.isArray(errors)) return 'bug';
  const finding = lookUp(RULES, { name, message, code: matches(/^Mongo/, name) ? String(code) : undefined });
  return finding ?? LABELS.find(([, label]) => Array.isArray(errorLabels) && errorLabels.includes(label))?.[0];
}
