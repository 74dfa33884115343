import type { OutcomeKind } from './outcome-kind.js';

/** What a family's table says of an error: its kind, or a failure or timeout that it can name more exactly. */
export type Finding =
  | OutcomeKind
  /** An established connection was lost. */
  | 'reset'
  /** Any other trouble with the connection or the network. */
  | 'network'
  /** Time ran out on the connection, and not on an answer. */
  | 'network-timeout'
  /** The answer was a 429 or its equivalent. */
  | 'throttled';

export function kindOfFinding(finding: Finding): OutcomeKind {
  if (finding === 'network-timeout') return 'timeout';
  return finding === 'reset' || finding === 'network' || finding === 'throttled' ? 'failure' : finding;
}
