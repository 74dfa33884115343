import { createHmac, randomBytes } from 'node:crypto';
import { parseHttpUrl, type OutboundRequest } from './outbound-request.js';

/** The usual names of headers, parameters and options that say who is calling, or for whom. */
const CREDENTIAL =
  /^(authorization|auth|cookie|key|token|appid)$|(api|app|access|auth|private|subscription)[-_]?(key|token)$|(account|tenant|organi[sz]ation)([-_]?id)?$/i;
/** A signed request, such as one to AWS, has a new signature each time. Only this part names the caller. */
const SIGNER = /\bCredential=[^,/]+/;
const HASH_LENGTH = 12;

let salt: Buffer | undefined;

/** A short hash that tells one caller's requests from another's, and means nothing outside this process. */
export function hashCredentials(request: OutboundRequest<unknown>): string | undefined {
  try {
    const url = parseHttpUrl(request.address);
    const found = [...request.fields(), ...(url?.searchParams ?? [])]
      .filter(([name, value]) => value && CREDENTIAL.test(name))
      .map(([name, value]) => `${name.toLowerCase()}=${SIGNER.exec(String(value))?.[0] ?? JSON.stringify(value)}`);
    if (url?.username || url?.password) found.push(`${url.username}:${url.password}`);
    if (found.length === 0) return undefined;
    const hmac = createHmac('sha256', (salt ??= randomBytes(16)));
    return hmac.update(found.sort().join('\n')).digest('base64url').slice(0, HASH_LENGTH);
  } catch {
    // The client rejects a malformed request by itself.
    return undefined;
  }
}
