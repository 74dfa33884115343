/** An operator's decision. It holds until `reset()`. */
export type Override = 'forced-open' | 'forced-closed';

/** Where a circuit stands: `closed` → `open` → `half-open` → `recovering` → `closed`, or an override. */
export type CircuitState = 'closed' | 'open' | 'half-open' | 'recovering' | Override;
