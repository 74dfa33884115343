import type { JSX } from 'preact';
import { visible } from './format.js';

/** The name of a breaker, a key or a target. */
export function Name({ name }: { name: string }): JSX.Element {
  return <bdi class="name">{visible(name)}</bdi>;
}
