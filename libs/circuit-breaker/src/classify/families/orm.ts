// The errors of Prisma, TypeORM, Sequelize and Knex. One that only wraps the driver's error is judged by that.
import type { ErrorFields } from '../error-fields.js';
import type { OutcomeKind } from '../outcome-kind.js';
import { lookUp, type Rule } from '../rules.js';

const RULES: readonly Rule[] = [
  // Prisma's codes. The server is unreachable, has closed the connection, or has too many.
  ['failure', 'code', /^P(1001|1011|1017|2037)$/],
  ['timeout', 'code', /^P(1002|1008|2024)$/],
  ['retry', 'code', /^P2034$/],
  // A constraint is broken, a value does not fit, or a record is not found.
  ['client-error', 'code', /^P20(0[0-47]|1[14578]|2[035])$/],
  // The query is invalid, or names a table or a column that does not exist.
  ['bug', 'code', /^P20(0[689]|1[2369]|2[129]|33)$/],
  // For a raw query, only Prisma's driver adapter says what became of the connection.
  ['failure', 'kind', /^(DatabaseNotReachable|ConnectionClosed|TlsConnectionError)$/],
  ['timeout', 'kind', /^SocketTimeout$/],

  ['timeout', 'name', /^(KnexTimeoutError|SequelizeConnection(AcquireTimeout|TimedOut)Error)$/],
  ['retry', 'name', /^(OptimisticLockVersionMismatchError|SequelizeOptimisticLockError)$/],
  ['client-error', 'name', /^(EntityNotFoundError|SequelizeEmptyResultError)$/],
  ['bug', 'name', /^(PrismaClientValidationError|SequelizeValidationError)$/],
  ['bug', 'name', /^(EntityPropertyNotFound|EntityMetadataNotFound|UpdateValuesMissing)Error$/],
];

export function recogniseOrm(error: ErrorFields): OutcomeKind | undefined {
  // Prisma has `errorCode` in place of `code` when it cannot make its first connection.
  return lookUp(RULES, error) ?? lookUp(RULES, { code: error.errorCode });
}
