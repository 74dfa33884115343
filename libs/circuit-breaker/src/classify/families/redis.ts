// ioredis and node-redis.
import { nameOf, type ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, matches, type Rule } from '../rules.js';

const REPLY_NAMES = /^(ReplyError|ErrorReply|SimpleError|BlobError)$/;

/** The server's error replies. Any other `ERR` stays unknown, because proxies report outages with it. */
const REPLIES: readonly Rule[] = [
  ['failure', 'message', /^(LOADING|BUSY|OOM|READONLY|MISCONF|NOREPLICAS|MASTERDOWN|CLUSTERDOWN) /],
  ['failure', 'message', /^ERR max number of clients/],
  ['retry', 'message', /^TRYAGAIN /],
  ['client-error', 'message', /^(WRONGTYPE|BUSYKEY|BUSYGROUP|NOGROUP|NOSCRIPT) /],
  ['client-error', 'message', /^ERR ((hash )?value is |no such key|index out of range|increment |invalid expire time)/],
  ['bug', 'message', /^(CROSSSLOT |ERR (unknown (sub)?command|wrong number of arguments|syntax error))/],
];

/** The clients' own errors. */
const RULES: readonly Rule[] = [
  ['timeout', 'message', /^(Command timed out$|Socket timeout\. Expecting data)/],
  ['timeout', 'name', /^SocketTimeoutError$/],
  ['network-timeout', 'name', /^ConnectionTimeoutError$/],
  ['reset', 'message', /^(Connection is closed\.|Command aborted due to connection close)/],
  ['reset', 'name', /^SocketClosedUnexpectedlyError$/],
  ['network', 'message', /^(Stream isn't writeable|Cluster isn't ready)/],
  ['network', 'message', /^(None of startup nodes is available|All sentinels are unreachable)/],
  ['failure', 'message', /^Too many Cluster redirections/],
  ['network', 'name', /^(MaxRetriesPerRequest|ClusterAllFailed|ClientOffline)Error$/],
  ['retry', 'name', /^WatchError$/],
];

export function recogniseRedis(error: ErrorFields): Finding | undefined {
  return lookUp(matches(REPLY_NAMES, nameOf(error)) ? REPLIES : RULES, error);
}
