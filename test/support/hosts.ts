// Requests to any number of hosts through the HTTP module. An axios adapter answers them, so none leaves the process.
import axios, { AxiosError } from 'axios';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { outcomeOf } from './calls.js';

export const HOSTS = CircuitBreakerHttpModule.forRoot();

/** Makes `times` requests, one after another. Each is answered with `status`, after `ms` or once `until` resolves. */
export async function callHost(
  app,
  host,
  { path = '/items', status = 200, ms = 0, until = undefined, times = 1 } = {},
) {
  async function adapter(config) {
    if (ms > 0 || until) await (until ?? new Promise((done) => setTimeout(done, ms)));
    const response = { status, statusText: '', headers: {}, data: '', config };
    if (status < 400) return response;
    throw new AxiosError('failed', AxiosError.ERR_BAD_RESPONSE, config, {}, response);
  }
  const client = app.get(CircuitBreakerHttp).protect(axios.create({ adapter }));
  for (let time = 0; time < times; time++) await outcomeOf(client.get(`http://${host}${path}`));
}

/** `GET /reports` fails until it is refused, while the host's other endpoint answers. `tick` moves a fake clock. */
export async function breakEndpoint(app, host, tick = () => {}) {
  for (let round = 0; round < 40; round++) {
    tick();
    await callHost(app, host);
    await callHost(app, host, { path: '/reports', status: 500 });
  }
}
