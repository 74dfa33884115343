/** A case's group and name. */
export type CaseId = readonly [group: 'bare' | 'peer' | 'decorator' | 'registry', name: string];

export interface Row {
  readonly title: string;
  readonly ours: CaseId;
  /** The bare twin whose time is taken off both sides. Default: `promise`. `false`: the whole time is shown. */
  readonly bare?: string | false;
  /** The fastest of these is the one to beat. */
  readonly peers?: readonly string[];
  readonly atMost?: number;
  /** Operations in flight, for a target. Default: 1. */
  readonly inFlight?: number;
  /** Also timed with 10,000 operations in flight. */
  readonly crowded?: boolean;
}

export const targets: readonly Row[] = [
  { title: 'no options', ours: ['decorator', 'defaults'], peers: ['opossum, no timeout'], atMost: 1 },
  { title: 'no options', ours: ['decorator', 'defaults'], peers: ['cockatiel, sampling'] },
  { title: '`timeout` set', ours: ['decorator', 'timeout set'], peers: ['opossum'], atMost: 0.7 },
  { title: '10,000 in flight', ours: ['decorator', 'defaults'], peers: ['opossum'], inFlight: 10_000, atMost: 1 },
  { title: 'bulkhead', ours: ['decorator', 'bulkhead'], peers: ['opossum, capacity'] },
  { title: '`@Signal()` in use', ours: ['decorator', 'signal'], peers: ['cockatiel, timeout'], atMost: 0.5 },
  {
    title: 'refused',
    ours: ['decorator', 'open'],
    bare: 'caught',
    peers: ['opossum, open', 'cockatiel, open'],
    atMost: 0.25,
  },
  {
    title: 'retry, timeout and fallback',
    ours: ['decorator', 'retry and fallback'],
    peers: ['cockatiel, retry, timeout and fallback'],
    atMost: 0.2,
  },
  { title: 'Promise method', ours: ['decorator', 'timeout set'], peers: ['nestjs-resilience, Promise'], atMost: 0.15 },
  {
    title: 'Observable method',
    ours: ['decorator', 'observable'],
    bare: 'observable',
    peers: ['nestjs-resilience, Observable'],
    atMost: 0.15,
  },
];

export const interfaces: readonly Row[] = [
  { title: 'decorator', ours: ['decorator', 'defaults'], peers: ['opossum'], crowded: true },
  { title: '`execute`', ours: ['registry', 'execute'], peers: ['opossum'], crowded: true },
  {
    title: '`execute` with a timeout and a fallback',
    ours: ['registry', 'execute with options'],
    peers: ['opossum, fallback'],
    crowded: true,
  },
  { title: "`execute` with the caller's signal", ours: ['registry', 'execute with a signal'], crowded: true },
  { title: '`wrap`', ours: ['registry', 'wrap'], peers: ['opossum'], crowded: true },
  { title: '`proxy`', ours: ['registry', 'proxy'], peers: ['opossum'], crowded: true },
  { title: 'Observable method', ours: ['decorator', 'observable'], bare: 'observable', crowded: true },
  { title: '`observe`', ours: ['registry', 'observe'], bare: 'observable', crowded: true },
  { title: '`NestInterceptor`', ours: ['registry', 'interceptor'], bare: 'observable', crowded: true },
  { title: 'async generator method', ours: ['decorator', 'generator'], bare: 'generator', crowded: true },
  { title: 'async generator of 1,000 values', ours: ['decorator', 'long generator'], bare: 'long generator' },
  { title: 'Observable of 1,000 values', ours: ['decorator', 'long observable'], bare: 'long observable' },
  { title: 'a 404', ours: ['decorator', 'not found'], bare: 'rejected', peers: ['opossum, not found'] },
  {
    title: 'a failure and its fallback',
    ours: ['decorator', 'fails and falls back'],
    bare: 'rejected',
    peers: ['opossum, fails and falls back'],
  },
  { title: '`observeOnly`', ours: ['decorator', 'trial'], crowded: true },
  { title: '`detached`', ours: ['decorator', 'detached'], crowded: true },
  { title: '100 kinds of call', ours: ['registry', '100 kinds'], crowded: true },
  { title: '1,000 kinds of call', ours: ['registry', '1,000 kinds'] },
  { title: '`hedge`', ours: ['decorator', 'hedge'], crowded: true },
  { title: '`rateLimit`', ours: ['decorator', 'rate limit'], crowded: true },
  {
    title: 'request-scoped provider, made for each call',
    ours: ['decorator', 'request-scoped'],
    bare: 'request-scoped',
  },
  { title: 'a bulkhead for each of 100 keys', ours: ['decorator', 'bulkhead for each key'], crowded: true },
  { title: '`deadline`', ours: ['decorator', 'deadline'], crowded: true },
  {
    title: 'a call inside one with a `deadline`, both together',
    ours: ['decorator', 'inside a deadline'],
    crowded: true,
  },
  { title: '`waitWhileOpen`, circuit closed', ours: ['decorator', 'waitWhileOpen'], crowded: true },
  {
    title: 'Observable method with `idleTimeout`',
    ours: ['decorator', 'idleTimeout'],
    bare: 'observable',
    crowded: true,
  },
  { title: 'ordered pool of 1,000', ours: ['decorator', 'ordered targets'], crowded: true },
  { title: '`lastGood`, small object', ours: ['decorator', 'lastGood'] },
  { title: 'Prometheus metrics on', ours: ['decorator', 'metrics'], peers: ['opossum'], crowded: true },
  { title: '10 keys', ours: ['decorator', '10 keys'], peers: ['opossum, 10 breakers'], crowded: true },
  { title: '10,000 keys', ours: ['decorator', '10,000 keys'], peers: ['opossum, 10,000 breakers'] },
  { title: 'pool of 3', ours: ['decorator', '3 targets'], crowded: true },
  { title: 'pool of 1,000', ours: ['decorator', '1,000 targets'] },
  { title: '10 breakers', ours: ['registry', '10 breakers'], peers: ['opossum, 10 breakers'] },
  { title: '10,000 breakers', ours: ['registry', '10,000 breakers'], peers: ['opossum, 10,000 breakers'] },
  {
    title: '100 different timeouts',
    ours: ['registry', 'mixed timeouts'],
    peers: ['opossum, mixed timeouts'],
    crowded: true,
  },
  {
    title: '200 decorated classes',
    ours: ['decorator', '200 classes'],
    bare: '200 classes',
    peers: ['opossum, 200 breakers'],
  },
  { title: 'window of 1 s', ours: ['decorator', 'window of 1 s'] },
  { title: 'window of 1 h', ours: ['decorator', 'window of 1 h'] },
  { title: 'window of 10 calls', ours: ['decorator', 'window of 10 calls'] },
  { title: 'window of 100,000 calls', ours: ['decorator', 'window of 100,000 calls'] },
  { title: '`snapshot()`', ours: ['registry', 'snapshot'], bare: false },
  { title: 'health check, 10 breakers', ours: ['registry', 'health, 10 breakers'], bare: false },
  { title: 'health check, 10,000 breakers', ours: ['registry', 'health, 10,000 breakers'], bare: false },
];
