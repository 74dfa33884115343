import { finished, isReadable, type Readable } from 'node:stream';
import { unwatchAbort, watchAbort } from './abort-watch.js';
import { bindToOuterDeadlines } from './cancellation.policy.js';
import type { Call } from './call.js';

const releaseWhenCollected = new FinalizationRegistry<AbortLinks>((links) => links.release());

/** Passes aborts on to one request. It holds nothing but the controller, so an unread answer can still be collected. */
export class AbortLinks {
  private readonly unlinks: (() => void)[] = [];
  private readonly abort = (reason: unknown): void => this.controller.abort(reason);

  constructor(private readonly controller: AbortController) {}

  follow(signal: AbortSignal | undefined): void {
    if (signal === undefined) return;
    if (signal.aborted) return this.abort(signal.reason);
    watchAbort(signal, this.abort);
    this.unlinks.push(() => unwatchAbort(signal, this.abort));
  }

  followOuterDeadlines(call: Call): void {
    this.unlinks.push(bindToOuterDeadlines(call, ({ value }) => this.abort(value)));
  }

  /** Keeps the links until the body has been read, cancelled or lost. */
  releaseAfter(body: object | undefined): void {
    // Both functions take a web stream too, and do not lock it.
    const isOpen = body !== undefined && isReadable(body as Readable);
    if (isOpen === false) return this.release();
    // Nobody may read it, and an SDK's own kind of stream does not show its end.
    releaseWhenCollected.register(body!, this);
    if (isOpen) finished(body as Readable, () => this.release());
  }

  release(): void {
    for (const unlink of this.unlinks.splice(0)) unlink();
  }
}
