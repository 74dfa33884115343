// The drivers of PostgreSQL, MySQL, MariaDB and SQLite.
import type { ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';

const RULES: readonly Rule[] = [
  // MySQL's SQLSTATE is often too coarse, so its own codes come first.
  ['retry', 'code', /^ER_LOCK_(DEADLOCK|WAIT_TIMEOUT|NOWAIT)$/],
  ['timeout', 'code', /^(ER_(QUERY|STATEMENT)_TIMEOUT|PROTOCOL_SEQUENCE_TIMEOUT)$/],
  ['failure', 'code', /^ER_(TOO_MANY_USER_CONNECTIONS|USER_LIMIT_REACHED|CON_COUNT_ERROR|OPTION_PREVENTS_STATEMENT)$/],
  ['reset', 'code', /^PROTOCOL_(CONNECTION_LOST|ENQUEUE_AFTER_FATAL_ERROR)$/],
  ['reset', 'message', /^Can't add new command when connection is in closed state$/],
  ['client-error', 'code', /^ER_(DUP_ENTRY|NO_DEFAULT_FOR_FIELD|CHECK_CONSTRAINT_VIOLATED|TRUNCATED_WRONG_VALUE\w*)$/],
  ['client-error', 'code', /^WARN_DATA_TRUNCATED$/],
  ['client-error', 'errno', /^1062$/],
  // A statement that is too large has the SQLSTATE of a broken connection.
  ['bug', 'code', /^ER_(NET_PACKET_TOO_LARGE|MAX_ALLOWED_PACKET)$/],
  // mysql2 has no names for MariaDB's own errors: a statement that ran past its limit, and a connection that was killed.
  ['timeout', 'errno', /^1969$/],
  ['failure', 'errno', /^1927$/],
  // A pool has no connection to give. mysql2 gave these errors no code at first.
  ['failure', 'message', /^(No connections available|Queue limit reached)\.$/],
  ['failure', 'code', /^POOL_NONEONLINE$/],
  // The mariadb driver's own errors.
  ['timeout', 'code', /^ER_(GET_CONNECTION|SOCKET)_TIMEOUT$/],
  ['network-timeout', 'code', /^ER_CONNECTION_TIMEOUT$/],
  ['reset', 'code', /^ER_(SOCKET_UNEXPECTED_CLOSE|CMD_CONNECTION_CLOSED)$/],

  ['retry', 'code', /^SQLITE_(BUSY|LOCKED)/],
  ['failure', 'code', /^SQLITE_(IOERR|FULL|CORRUPT|CANTOPEN)/],
  ['client-error', 'code', /^SQLITE_(CONSTRAINT|MISMATCH|TOOBIG)/],
  ['bug', 'code', /^SQLITE_(ERROR|RANGE)$/],

  // pg gives its own errors no code.
  ['timeout', 'message', /^(Query read timeout|timeout exceeded when trying to connect)$/],
  ['network-timeout', 'message', /^(timeout expired|Connection terminated due to connection timeout)$/],
  ['reset', 'message', /^(Connection terminated unexpectedly$|Client has encountered a connection error)/],
  // The errors of postgres.js.
  ['network-timeout', 'code', /^CONNECT_TIMEOUT$/],
  ['reset', 'code', /^CONNECTION_CLOSED$/],
  // The wrong number of parameters, and a NUL in a statement, have the SQLSTATE that PgBouncer gives its outages.
  ['bug', 'message', /^bind message (supplies|has) \d+ parameter/],
  ['bug', 'message', /^(invalid message format|insufficient data left in message)$/],

  // A serialization failure, a deadlock, or a lock that is taken.
  ['retry', 'sqlState', /^(40001|40P01|55P03)$/],
  ['timeout', 'sqlState', /^57014$/],
  // Connection, resources, shutdown and system errors, and a primary that has become read-only.
  ['failure', 'sqlState', /^((08|53|57|58)[0-9A-Z]{3}|25006)$/],
  // Data, constraints, and errors that a stored procedure raises on purpose.
  ['client-error', 'sqlState', /^((22|23|44|45)[0-9A-Z]{3}|P000[1-3])$/],
  // A statement that is unsupported, malformed or too large, or that follows an error in its transaction.
  ['bug', 'sqlState', /^((0A|21|42|54)[0-9A-Z]{3}|25P02)$/],
];

export function recogniseSql(error: ErrorFields): Finding | undefined {
  const { code, message } = error;
  // pg has the SQLSTATE in `code`. Prisma has it in `originalCode` with a driver adapter, and in `meta` without.
  const sqlState = error.sqlState ?? error.originalCode ?? error.meta?.code ?? code;
  return lookUp(RULES, { code, message, sqlState, errno: String(error.errno) });
}
