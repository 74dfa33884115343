// Nodemailer, whose `response` is the server's reply as text.
import type { ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';

/** Other 4xx replies stay unknown, because they may concern the server or one mailbox. */
const RULES: readonly Rule[] = [
  ['failure', 'response', /^421[ -]/],
  ['failure', 'message', /^Invalid greeting\. response=554[ -]/],
  // The server will not take this address or this message.
  ['client-error', 'response', /^(501|55[0-46])[ -]/],
  ['bug', 'message', /^(No recipients defined$|Invalid (sender|recipient) "|Message size larger than allowed)/],
  ['reset', 'message', /^Connection closed unexpectedly/],
  ['network', 'code', /^E(CONNECTION|SOCKET|DNS|TLS)$/],
];

export function recogniseSmtp(error: ErrorFields): Finding | undefined {
  return lookUp(RULES, error);
}
