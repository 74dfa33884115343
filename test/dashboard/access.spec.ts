import { describe, expect, test } from '@jest/globals';
import { Inject, Injectable, SetMetadata } from '@nestjs/common';
import { APP_GUARD, NestFactory, Reflector } from '@nestjs/core';
import { CircuitBreakerModule } from 'nestjs-firebreak';
import { CircuitBreakerDashboardModule } from 'nestjs-firebreak/dashboard';
import { PLATFORMS, startDashboard } from '../support/dashboard.js';

@Injectable()
class AdminGuard {
  constructor(@Inject('password') private readonly password: string) {}

  canActivate(context) {
    return context.switchToHttp().getRequest().headers.authorization === this.password;
  }
}

const passwords = {
  module: class PasswordModule {},
  providers: [{ provide: 'password', useValue: 'sesame' }],
  exports: ['password'],
};

test.each([
  [undefined, 'Pass guards: [YourGuard], or public: true'],
  [{ controls: true }, 'Pass guards'],
  [{ guards: [] }, 'Pass guards'],
  [{ public: 'false' }, 'Pass guards'],
  [{ guards: [undefined] }, 'guards.0 is undefined: expected a guard'],
  [{ guards: AdminGuard }, 'expected a list of guards'],
  [{ guard: [AdminGuard] }, 'Did you mean "guards"?'],
  [{ guards: [AdminGuard], public: true }, 'contradict each other'],
  [{ public: true, path: '/' }, 'expected a plain path of its own'],
  [{ public: true, path: 'admin/:id' }, 'expected a plain path of its own'],
])('the options %o fail the boot', (options, cause) => {
  expect(() => CircuitBreakerDashboardModule.forRoot(options)).toThrow(cause);
});

test.each([
  ['the root module', [CircuitBreakerDashboardModule.forRoot({ public: true })], 'CircuitBreakerModule.forRoot()'],
  ['forRoot()', [CircuitBreakerModule.forRoot(), CircuitBreakerDashboardModule], 'DashboardModule.forRoot()'],
])('without %s, the boot fails and names the import to add', async (_name, imports, cause) => {
  const root = { module: class AppModule {}, imports };
  await expect(NestFactory.create(root, { logger: false, abortOnError: false })).rejects.toThrow(cause);
});

describe.each(PLATFORMS)('on %s', (_name, adapter) => {
  test('guards cover every route, and another app in the process does not share them', async () => {
    const dashboard = { guards: [AdminGuard], imports: [passwords], controls: true };
    const { url, control, registry } = await startDashboard({ adapter, dashboard });
    const unguarded = await startDashboard({ adapter });
    const headers = { authorization: 'sesame' };

    for (const path of ['', '/', '/app.js', '/app.css', '/api/breakers', '/api/events']) {
      expect([path, (await fetch(url + path)).status]).toEqual([path, 403]);
      for (const response of [await fetch(url + path, { headers }), await fetch(unguarded.url + path)]) {
        expect([path, response.status]).toEqual([path, 200]);
        await response.body.cancel();
      }
    }
    expect((await control('force-open', { breaker: 'payments' })).status).toBe(403);
    expect(registry.get('payments').state).toBe('closed');
    expect((await control('force-open', { breaker: 'payments' }, headers)).status).toBe(200);
  });

  test("the app's global guards still run, and read the metadata of `decorators`", async () => {
    const canActivate = (context) => new Reflector().get('isPublic', context.getClass()) === true;
    const root = { providers: [{ provide: APP_GUARD, useValue: { canActivate } }] };
    const decorators = [SetMetadata('isPublic', true)];
    const plain = await startDashboard({ adapter, root });
    const marked = await startDashboard({ adapter, root, dashboard: { public: true, decorators } });
    expect([(await fetch(plain.url)).status, (await fetch(marked.url)).status]).toEqual([403, 200]);
  });
});
