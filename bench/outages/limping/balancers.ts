import { CircuitBreakerRegistry } from 'nestjs-firebreak';

type Send = (target: number) => Promise<void>;

/** A way to spread calls over numbered targets. */
export interface Balancer {
  name: string;
  create(targets: number): (send: Send) => Promise<void>;
}

const FIREBREAK: Balancer = {
  name: 'firebreak',
  create(count) {
    const targets = Array.from({ length: count }, (_, index) => String(index));
    const pool = new CircuitBreakerRegistry({ logger: false }).register('pool', { targets });
    return (send) => pool.execute(({ target, signal }) => (void signal, send(Number(target))));
  },
};

const ROTATION: Balancer = {
  name: 'rotation',
  create(count) {
    let turn = 0;
    return (send) => send(turn++ % count);
  },
};

const DECAY_MS = 10_000;

/** A latency that jumps to each peak, and otherwise decays with time. */
class PeakEwma {
  pending = 0;
  private latencyMs = 0;
  private observedAt = performance.now();

  observe(latencyMs: number): void {
    const kept = Math.exp((this.observedAt - performance.now()) / DECAY_MS);
    this.observedAt = performance.now();
    this.latencyMs = latencyMs > this.latencyMs ? latencyMs : kept * this.latencyMs + (1 - kept) * latencyMs;
  }

  /** It decays while the target gets no calls, so that it is tried again. A target's first call goes alone. */
  cost(): number {
    this.observe(0);
    return this.latencyMs === 0 && this.pending > 0 ? 1e9 + this.pending : this.latencyMs * (this.pending + 1);
  }
}

/** Takes the cheaper of two targets drawn at random. A failure counts as an answer that took at least `failureMs`. */
function twoChoices(name: string, failureMs: number): Balancer {
  return {
    name,
    create(count) {
      const loads = Array.from({ length: count }, () => new PeakEwma());
      return async (send) => {
        const first = Math.floor(Math.random() * count);
        const second = (first + 1 + Math.floor(Math.random() * (count - 1))) % count;
        const target = loads[first]!.cost() <= loads[second]!.cost() ? first : second;
        const [load, startedAt] = [loads[target]!, performance.now()];
        let leastMs = failureMs;
        load.pending++;
        try {
          await send(target);
          leastMs = 0;
        } finally {
          load.pending--;
          load.observe(Math.max(leastMs, performance.now() - startedAt));
        }
      };
    },
  };
}

export const BALANCERS: readonly Balancer[] = [
  FIREBREAK,
  ROTATION,
  twoChoices('P2C', 0),
  twoChoices('P2C, penalty', 1000),
];
