import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { parseHttpUrl } from './outbound-request.js';

/** The URL with a pool's target in place of its origin. A target with no scheme keeps the URL's. */
export function targetUrl(url: URL, target: string, breakerLabel: string): URL {
  const moved = parseHttpUrl(target.includes('://') ? target : `${url.protocol}//${target}`);
  if (moved === undefined) {
    throw new CircuitBreakerSetupError(
      `${breakerLabel}: the target ${show(target)} is no HTTP address. Write it as 'http://host:port'.`,
    );
  }
  moved.pathname = moved.pathname.replace(/\/$/, '') + url.pathname;
  moved.search = url.search;
  if (moved.username === '' && moved.password === '') [moved.username, moved.password] = [url.username, url.password];
  return moved;
}
