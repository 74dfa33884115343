# Every option that the first release reads from a file. Never edit this: files like it must open in every release.
x-anchors:
  patient: &patient
    timeout: 5s
    deadline: 20s

defaults:
  timeout: 3s
  maxKeys: 5000

breakers:
  plain:
  payments:
    <<: *patient
    critical: true
    idempotent: false
    trip:
      consecutiveFailures: 5
      failureCount: 40
      failureRate: 50%
      slowCallRate: 0.8
      slowCallDuration: 2s
      averageLatency: 1500
    window: 30s
    minimumCalls: 20
    minimumCallsPerSecond: 0.5
    sustainFor: 1s
    openFor: { initial: 2s, max: 1m, factor: 2, jitter: 10% }
    probes: 3
    recovery:
      steps: [10%, 50%]
      stepFor: 5s
    retry: { attempts: 3, delay: 50ms, maxDelay: 2s, factor: 1.5, jitter: false, budget: 20% }
    bulkhead: { maxConcurrent: 10, maxQueued: 20, queueTimeout: 1s }
    rateLimit: { limit: 100, per: 1s, maxWait: 250ms }
  search:
    observeOnly: true
    trip: false
    window: { calls: 100 }
    openFor: 10s
    recovery: immediate
    hedge: { after: 200ms, attempts: 2 }
    throttle: { k: 2, window: 2m }
    targets:
      - http://search-1.internal:9200
      - http://search-2.internal:9200
