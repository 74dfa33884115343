import type { JSX } from 'preact';
import { visible } from './format.js';

/** The name of a breaker, a key, a target or a kind of call. */
export function Name({ name }: { name: string }): JSX.Element {
  return <bdi class="name">{visible(name)}</bdi>;
}

/** Names from the outermost to the innermost, such as a breaker, a host and an endpoint. */
export function Path({ names }: { names: (string | undefined)[] }): JSX.Element {
  return (
    <>{names.filter((name) => name !== undefined).map((name, depth) => [depth > 0 && ' › ', <Name name={name} />])}</>
  );
}
