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
  /** Also timed with 10,000 operations in flight. */
  readonly crowded?: boolean;
}

export const targets: readonly Row[] = [
  { title: 'defaults (breaker and timeout)', ours: ['decorator', 'defaults'], peers: ['opossum'], atMost: 0.5 },
  {
    title: 'with retry and fallback, call succeeds',
    ours: ['decorator', 'retry and fallback'],
    peers: ['opossum, fallback'],
    atMost: 0.5,
  },
  { title: 'with `@Signal()` in use', ours: ['decorator', 'signal'], peers: ['cockatiel, timeout'], atMost: 0.5 },
  {
    title: 'refused while open',
    ours: ['decorator', 'open'],
    bare: 'caught',
    peers: ['opossum, open', 'cockatiel, open'],
    atMost: 0.5,
  },
  { title: '`timeout: false`', ours: ['decorator', 'no timeout'], peers: ['cockatiel, sampling'], atMost: 1 },
  { title: 'Promise method', ours: ['decorator', 'defaults'], peers: ['nestjs-resilience, Promise'], atMost: 0.15 },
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
  {
    title: 'decorator, the event loop turns between calls',
    ours: ['decorator', 'a turn apart'],
    bare: 'turn',
    peers: ['opossum, a turn apart'],
  },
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
  {
    title: 'request-scoped provider, made for each call',
    ours: ['decorator', 'request-scoped'],
    bare: 'request-scoped',
  },
  { title: 'bulkhead of 100', ours: ['decorator', 'bulkhead'], peers: ['opossum, capacity'], crowded: true },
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
