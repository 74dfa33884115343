// The errors of Prisma, TypeORM, Sequelize, Knex, MikroORM, Kysely and Drizzle. One that only wraps the driver's error
// is judged by that.
import type { ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';

const RULES: readonly Rule[] = [
  // Prisma's codes. The server is unreachable, has closed the connection, or has too many.
  ['network', 'code', /^P(1001|1011)$/],
  ['reset', 'code', /^P1017$/],
  ['failure', 'code', /^P2037$/],
  ['network-timeout', 'code', /^P1002$/],
  ['timeout', 'code', /^P(1008|2024)$/],
  ['retry', 'code', /^P2034$/],
  // A constraint is broken, a value does not fit, or a record is not found.
  ['client-error', 'code', /^P20(0[0-47]|1[14578]|2[035])$/],
  // The query is invalid, or names a table or a column that does not exist.
  ['bug', 'code', /^P20(0[689]|1[2369]|2[129]|33)$/],
  // For a raw query, only Prisma's driver adapter says what became of the connection.
  ['network', 'kind', /^(DatabaseNotReachable|TlsConnectionError)$/],
  ['reset', 'kind', /^ConnectionClosed$/],
  ['timeout', 'kind', /^SocketTimeout$/],

  ['network-timeout', 'name', /^SequelizeConnectionTimedOutError$/],
  ['timeout', 'name', /^(KnexTimeout|SequelizeConnectionAcquireTimeout)Error$/],
  ['retry', 'name', /^(OptimisticLockVersionMismatch|(Sequelize)?OptimisticLock)Error$/],
  ['client-error', 'name', /^((Entity)?NotFound|SequelizeEmptyResult|NoResult)Error$/],
  // Drizzle's `tx.rollback()`.
  ['client-error', 'message', /^Rollback$/],
  ['bug', 'name', /^(PrismaClientValidationError|SequelizeValidationError)$/],
  ['bug', 'name', /^(EntityPropertyNotFound|EntityMetadataNotFound|UpdateValuesMissing)Error$/],
];

export function recogniseOrm(error: ErrorFields): Finding | undefined {
  // Prisma has `errorCode` in place of `code` when it cannot make its first connection.
  return lookUp(RULES, error) ?? lookUp(RULES, { code: error.errorCode });
}
