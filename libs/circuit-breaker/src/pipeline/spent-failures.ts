// Remembers which failures a layer has already retried, so that the layers around it do not retry them again.
// Each is kept with the turn in which that layer's call began.
import { processWide } from '../errors/brand.js';
import { chainOf } from '../classify/error-fields.js';

const state = processWide('spent-failures', () => ({
  turn: 0,
  latestSpentTurn: 0,
  objects: new WeakMap<object, number>(),
  /** A string has no identity, but it climbs through its layers before the next one arrives. */
  primitive: { value: undefined as unknown, turn: 0 },
}));

/** Orders the beginnings of attempts. */
export function nextTurn(): number {
  return ++state.turn;
}

export function markSpent(failure: unknown, turn: number): void {
  state.latestSpentTurn = Math.max(state.latestSpentTurn, turn);
  if (typeof failure === 'object' && failure !== null) state.objects.set(failure, turn);
  else state.primitive = { value: failure, turn };
}

/** Whether any call that began during the attempt of this `turn`, inside it or not, has used up its retries. */
export function isAnySpent(turn: number): boolean {
  return state.latestSpentTurn > turn;
}

/** Whether a call that began during the attempt of this `turn` already retried the failure or its cause. */
export function isSpent(failure: unknown, turn: number): boolean {
  try {
    const chain = chainOf(failure);
    if (chain.some((link) => (state.objects.get(link) ?? 0) > turn)) return true;
    const innermost = chain.at(-1);
    if (innermost !== undefined && innermost.cause === undefined) return false;
    return (
      state.primitive.turn > turn && state.primitive.value === (innermost === undefined ? failure : innermost.cause)
    );
  } catch {
    return false;
  }
}
