// The type of a proxy. A protected method answers with the breaker's own Promise or stream, so the type must not offer
// what an SDK adds to its own, such as `withResponse()` or paging.
import type { Observable } from 'rxjs';

type PlainResult<Result> =
  Result extends PromiseLike<infer Value>
    ? Promise<Value>
    : Result extends Observable<infer Value>
      ? Observable<Value>
      : Result extends AsyncGenerator<infer Value, infer Return, infer Next>
        ? AsyncGenerator<Value, Return, Next>
        : Result extends AsyncIterable<infer Value>
          ? AsyncGenerator<Value>
          : Result;

/** The arguments and result of a method's last six overloads. With fewer, the first one is repeated. */
type Overloads<Method> = Method extends {
  (...args: infer A1): infer R1;
  (...args: infer A2): infer R2;
  (...args: infer A3): infer R3;
  (...args: infer A4): infer R4;
  (...args: infer A5): infer R5;
  (...args: infer A6): infer R6;
}
  ? [[A1, R1], [A2, R2], [A3, R3], [A4, R4], [A5, R5], [A6, R6]]
  : [];

/** One function that has these overloads. */
type Joined<List, IsPlain> = List extends [[infer Args extends unknown[], infer Result], ...infer Rest]
  ? ((...args: Args) => IsPlain extends true ? PlainResult<Result> : Result) & Joined<Rest, IsPlain>
  : unknown;

/** A method that cannot be put together again from its overloads, as a generic one cannot, keeps its type. */
type PlainMethod<Method> = Method extends unknown
  ? Joined<Overloads<Method>, false> extends Method
    ? Joined<Overloads<Method>, true>
    : Method
  : never;

type PlainMethods<Methods> = { [Name in keyof Methods]: PlainMethod<Methods[Name]> };

/**
 * What `proxy` returns. It is the client's own type, unless a listed method adds something to its Promise or stream:
 * that method then returns a plain one.
 */
export type Proxied<Client, Method extends keyof Client> =
  PlainMethods<Pick<Client, Method>> extends Pick<Client, Method>
    ? Client
    : Omit<Client, Method> & PlainMethods<Pick<Client, Method>>;
