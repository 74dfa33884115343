// The errors of sockets, DNS, TLS and HTTP framing. Most clients pass them on, as a `code` or as a cause.
import type { ErrorFields } from '../error-fields.js';
import type { OutcomeKind } from '../outcome-kind.js';
import { lookUp, type Rule } from '../rules.js';

const RULES: readonly Rule[] = [
  // ECONNABORTED is how axios and superagent report their own timeouts.
  ['timeout', 'code', /^(E(SOCKET)?TIMEDOUT|ECONNABORTED|ERR_SOCKET_CONNECTION_TIMEOUT|UND_ERR_\w+_TIMEOUT)$/],
  ['failure', 'code', /^E(CONN(REFUSED|RESET)|PIPE|(HOST|NET)(UNREACH|DOWN)|NETRESET|NOTFOUND|AI_AGAIN|PROTO)$/],
  ['failure', 'code', /^(UND_ERR_SOCKET|ERR_NETWORK|ERR_HTTP2_(GOAWAY_SESSION|SESSION_ERROR|STREAM_ERROR))$|^HPE_/],
  ['failure', 'code', /^(ERR_SSL_|ERR_TLS_CERT_|CERT_|UNABLE_TO_(GET|VERIFY)_|(DEPTH_ZERO_)?SELF_SIGNED_CERT)/],
  ['failure', 'syscall', /^(connect|getaddrinfo)$/],
  // axios, Elasticsearch and Stripe drop the socket's error.
  ['failure', 'message', /^stream has been aborted$/],
  ['failure', 'name', /^(NoLivingConnections|(Stripe)?Connection)Error$/],
];

export function recogniseNetwork(error: ErrorFields): OutcomeKind | undefined {
  return lookUp(RULES, error);
}
