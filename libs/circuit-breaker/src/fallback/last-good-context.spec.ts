import { expect, it } from '@jest/globals';
import { AsyncLocalStorage } from 'node:async_hooks';
import { lastGood } from 'nestjs-firebreak';
import { firstValueFrom, of, throwError } from 'rxjs';
import { breakerWith, outcomeOf } from '../../../../test/support/calls.js';

it("keeps an Observable's answer for the tenant who called, whoever subscribes", async () => {
  const tenant = new AsyncLocalStorage<string>();
  const error = new Error('down');
  let isDown = false;
  const invoices = breakerWith().wrap(() => (isDown ? throwError(() => error) : of(`of ${tenant.getStore()}`)), {
    fallback: lastGood({ key: () => tenant.getStore(), maxAge: '1m' }),
  });
  const askAs = (name: string) => tenant.run(name, () => outcomeOf(firstValueFrom(invoices())));
  await askAs('first');

  const acmes = tenant.run('acme', invoices);
  await tenant.run('globex', () => firstValueFrom(acmes));
  isDown = true;
  expect([await askAs('globex'), await askAs('acme')]).toEqual([error, 'of acme']);
});
