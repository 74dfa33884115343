// The MongoDB driver and Mongoose.
import type { ErrorFields } from '../error-fields.js';
import type { OutcomeKind } from '../outcome-kind.js';
import { lookUp, matches, type Rule } from '../rules.js';

const DUPLICATE_KEY = 11000;

const RULES: readonly Rule[] = [
  ['timeout', 'name', /^Mongo(Network|Operation|WaitQueue)TimeoutError$/],
  ['timeout', 'message', /^Operation `[^`]*` buffering timed out/],
  ['failure', 'name', /^(Mongo(Network|ServerSelection|PoolCleared|WriteConcern)|MongooseServerSelection)Error$/],
  ['retry', 'name', /^VersionError$/],
  ['client-error', 'name', /^DocumentNotFoundError$/],
  // Mongoose rejects a malformed id before it asks the server.
  ['ignore', 'name', /^CastError$/],
  ['bug', 'name', /^(BSON|MongoInvalidArgument|StrictMode|StrictPopulate|ObjectParameter)Error$/],

  // The server's codes. An operation ran past its time limit.
  ['timeout', 'code', /^(50|89|262)$/],
  // A host is unreachable, shutting down or no longer primary, or Cosmos DB is throttling.
  ['failure', 'code', /^(6|7|91|189|9001|10107|11600|11602|13435|13436|16500)$/],
  // A write conflict, or a lock that is taken.
  ['retry', 'code', /^(24|112)$/],
  // The collection's validator rejected the document.
  ['client-error', 'code', /^121$/],
  // A bad value, a command that does not parse, a wrong type, or an update that cannot be applied.
  ['bug', 'code', /^(2|9|14|40|66)$/],
];

export function recogniseMongo(error: ErrorFields): OutcomeKind | undefined {
  const { name, message, code, errors, errorLabels } = error;
  if (code === DUPLICATE_KEY) return 'client-error';
  // Other validators use this name too, and may have been checking the dependency's answer. They list their errors.
  if (name === 'ValidationError' && typeof errors === 'object' && !Array.isArray(errors)) return 'bug';
  const kind = lookUp(RULES, { name, message, code: matches(/^Mongo/, name) ? String(code) : undefined });
  return (
    kind ?? (Array.isArray(errorLabels) && errorLabels.includes('TransientTransactionError') ? 'retry' : undefined)
  );
}
