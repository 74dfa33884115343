import { HttpModule, HttpService } from '@nestjs/axios';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import axios, { type AxiosInstance } from 'axios';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { firstValueFrom } from 'rxjs';

export type Send = () => Promise<unknown>;

/** One client, twice without the module and once with it. */
export interface Client {
  readonly plain: Send;
  readonly control: Send;
  readonly protected: Send;
}

@Module({
  imports: [CircuitBreakerModule.forRoot(), CircuitBreakerHttpModule.forRoot(), HttpModule.register({ proxy: false })],
})
class AppModule {}

/** The clients by name, and how many of their requests the breaker has counted. */
export async function startClients(url: string): Promise<{ clients: Record<string, Client>; counted(): number }> {
  const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
  const http = app.get(CircuitBreakerHttp);
  const create = (): AxiosInstance => axios.create({ proxy: false });
  const compare = <T>(make: () => T, guarded: T, send: (client: T) => Promise<unknown>): Client => {
    const [plain, control] = [make(), make()];
    return { plain: () => send(plain), control: () => send(control), protected: () => send(guarded) };
  };
  return {
    clients: {
      fetch: compare(
        () => fetch,
        http.fetch,
        async (each) => (await each(url)).json(),
      ),
      axios: compare(create, http.protect(create()), (each) => each.get(url)),
      HttpService: compare(
        () => new HttpService(create()),
        app.get(HttpService),
        (each) => firstValueFrom(each.get(url)),
      ),
    },
    counted: () => app.get(CircuitBreakerRegistry).get('http').snapshot().totals.successes,
  };
}
