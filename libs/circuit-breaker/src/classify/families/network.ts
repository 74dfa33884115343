// The errors of sockets, DNS, TLS and HTTP framing. Most clients pass them on, as a `code` or as a cause.
import type { ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';

const RULES: readonly Rule[] = [
  ['network-timeout', 'code', /^(ERR_SOCKET_CONNECTION_TIMEOUT|UND_ERR_CONNECT_TIMEOUT)$/],
  ['network-timeout', 'message', /^(connect|read|write) ETIMEDOUT/],
  // Clients report their own timeouts with these codes, as axios and superagent do with ECONNABORTED.
  ['timeout', 'code', /^(E(SOCKET)?TIMEDOUT|ECONNABORTED|UND_ERR_\w+_TIMEOUT)$/],
  // A TLS handshake that is cut off has the code of a reset.
  ['network', 'message', /^Client network socket disconnected before secure TLS/],
  ['reset', 'code', /^(E(CONN|NET)RESET|EPIPE|UND_ERR_SOCKET|ERR_HTTP2_(GOAWAY_SESSION|SESSION_ERROR|STREAM_ERROR))$/],
  ['network', 'code', /^(E(CONNREFUSED|(HOST|NET)(UNREACH|DOWN)|NOTFOUND|AI_AGAIN|PROTO)|ERR_NETWORK)$|^HPE_/],
  ['network', 'code', /^(ERR_SSL_|ERR_TLS_CERT_|CERT_|UNABLE_TO_(GET|VERIFY)_|(DEPTH_ZERO_)?SELF_SIGNED_CERT)/],
  // Nodemailer replaces the socket's code with its own.
  ['reset', 'message', /^(read|write) E(CONNRESET|PIPE)$/],
  // undici gives these the code UND_ERR_INFO, which it also uses for what is no trouble.
  ['reset', 'message', /^HTTP\/2: ("(stream error|frameError|GOAWAY|PING)"|stream (half-)?closed)/],
  ['network', 'message', /^No DNS entries found$/],
  // A proxy could not reach the host. Its other refusals, such as a 407, are no cancellation either.
  ['network', 'message', /^Proxy response \(5\d\d\) !== 200/],
  ['unknown-error', 'message', /^Proxy response \(\d+\) !== 200/],
  ['network', 'code', /^UND_ERR_PRX_(CONN|TLS)$/],
  ['network', 'syscall', /^(connect|getaddrinfo)$/],
  // axios, Elasticsearch and Stripe drop the socket's error.
  ['reset', 'message', /^stream has been aborted$/],
  ['network', 'name', /^(NoLivingConnections|(Stripe)?Connection)Error$/],
];

export function recogniseNetwork(error: ErrorFields): Finding | undefined {
  return lookUp(RULES, error);
}
