// The same operations with no breaker. A case's overhead is its time less that of its bare twin.
import { Injectable, Scope } from '@nestjs/common';
import { firstValueFrom, lastValueFrom, of, range } from 'rxjs';
import {
  boot,
  distinctClass,
  ignore,
  notFound,
  readAll,
  rotate,
  times,
  values,
  withBreaks,
  work,
  type Case,
} from './case.js';

export const bareCases: Record<string, Case> = {
  promise: () => work,
  observable: () => () => firstValueFrom(of(1)),
  // A refusal has no bare twin, so this is only the caller's `catch`.
  caught: () => withBreaks(() => work().catch(ignore)),
  rejected: () => () => notFound().catch(ignore),
  generator: () => () => readAll(values(1)),
  'long generator': () => () => readAll(values(1000)),
  'long observable': () => () => lastValueFrom(range(1000)),
  async 'request-scoped'() {
    @Injectable({ scope: Scope.REQUEST })
    class Service {
      async call(): Promise<number> {
        return 1;
      }
    }
    const app = await boot({ providers: [Service] });
    return async () => (await app.resolve(Service)).call();
  },
  '200 classes': () =>
    rotate(
      times(200, (index) => {
        const service = new (distinctClass(index))();
        return () => service.call();
      }),
    ),
};
