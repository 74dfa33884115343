import { Inject, Injectable, Logger } from '@nestjs/common';
import { CircuitBreakerRegistry, type CircuitBreakerEvent } from 'nestjs-firebreak';
import { concatMap, filter } from 'rxjs';

type StateChange = Extract<CircuitBreakerEvent, { type: 'state-change' }>;

/** Not each probe of an outage, and of keys only the hosts, which are those of `http`. */
function isNews(event: CircuitBreakerEvent): event is StateChange {
  if (event.type !== 'state-change' || (event.key !== undefined && event.breaker !== 'http')) return false;
  return event.from === 'closed' || event.to === 'closed' || event.to.startsWith('forced');
}

@Injectable()
export class BreakerNotifier {
  private readonly logger = new Logger('BreakerNotifier');

  constructor(
    @Inject(CircuitBreakerRegistry) registry: CircuitBreakerRegistry,
    @Inject('WEBHOOK_URL') private readonly url: string,
  ) {
    // One post at a time keeps them in order. `events$` completes when the app closes.
    const posts = concatMap((event: StateChange) => this.post(event));
    registry.events$.pipe(filter(isNews), posts).subscribe();
  }

  private async post({ breaker, key, target, kind, to, snapshot }: StateChange): Promise<void> {
    // A target may hold a password, so it stays out of the text.
    const owner = target === undefined ? (key ?? breaker) : `A target of ${breaker}`;
    // With a kind, only that method or endpoint has changed its state.
    const subject = kind === undefined ? owner : `${owner}: ${kind}`;
    const cause = to === 'open' || to === 'recovering' ? ` (${snapshot.lastTrip?.rule})` : '';
    try {
      const response = await fetch(this.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ text: `${subject} is ${to}${cause}` }),
        signal: AbortSignal.timeout(5000),
      });
      await response.body?.cancel();
      if (!response.ok) throw new Error(`status ${response.status}`);
    } catch (error) {
      // An error that got into the stream would end the subscription.
      this.logger.warn(`Could not notify: ${String(error)}`);
    }
  }
}
