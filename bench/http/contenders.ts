import { HttpModule, HttpService } from '@nestjs/axios';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import axios, { type AxiosInstance, type AxiosResponse } from 'axios';
import { circuitBreaker, handleAll, SamplingBreaker } from 'cockatiel';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import Opossum from 'opossum';
import { firstValueFrom } from 'rxjs';

export type Send = () => Promise<unknown>;

/** One way to send the request with a client. */
export interface Contender {
  readonly client: string;
  readonly name: string;
  readonly send: Send;
  /** How many successes its breaker has counted, if that is one of this library's. */
  readonly counted?: () => number;
}

const createAxios = (): AxiosInstance => axios.create({ proxy: false });

@Injectable()
class Products {
  private readonly axios = createAxios();

  @CircuitBreaker('products')
  get(url: string): Promise<AxiosResponse> {
    return this.axios.get(url);
  }
}

@Module({
  imports: [
    CircuitBreakerModule.forRoot({ breakers: { products: {} } }),
    CircuitBreakerHttpModule.forRoot(),
    HttpModule.register({ proxy: false }),
  ],
  providers: [Products],
})
class AppModule {}

export async function startContenders(origin: string): Promise<Contender[]> {
  let id = 0;
  const url = (): string => `${origin}/products/${++id}`;
  const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
  const [http, products, registry] = [app.get(CircuitBreakerHttp), app.get(Products), app.get(CircuitBreakerRegistry)];
  const countOf = (breaker: string) => (): number => registry.get(breaker).snapshot().totals.successes;

  function compare<T>(client: string, make: () => T, guarded: T, sender: (each: T) => Send): Contender[] {
    return [
      { client, name: 'bare', send: sender(make()) },
      { client, name: 'control', send: sender(make()) },
      { client, name: 'module', send: sender(guarded), counted: countOf('http') },
    ];
  }
  const withAxios = (instance: AxiosInstance) => (): Promise<unknown> => instance.get(url());
  const withFetch = (send: typeof fetch) => async (): Promise<unknown> => (await send(url())).json();
  const withService = (service: HttpService) => (): Promise<unknown> => firstValueFrom(service.get(url()));

  function opossum(timeout: number | false): Send {
    const breaker = new Opossum(withAxios(createAxios()), { timeout, enableSnapshots: false });
    return () => breaker.fire();
  }
  function cockatiel(): Send {
    const breaker = new SamplingBreaker({ threshold: 0.5, duration: 10_000, minimumRps: 1 });
    const [policy, send] = [circuitBreaker(handleAll, { halfOpenAfter: 30_000, breaker }), withAxios(createAxios())];
    return () => policy.execute(send);
  }

  return [
    ...compare('axios', createAxios, http.protect(createAxios()), withAxios),
    { client: 'axios', name: 'method', send: () => products.get(url()), counted: countOf('products') },
    { client: 'axios', name: 'opossum', send: opossum(false) },
    { client: 'axios', name: 'opossum-timeout', send: opossum(10_000) },
    { client: 'axios', name: 'cockatiel', send: cockatiel() },
    ...compare('fetch', () => fetch, http.fetch, withFetch),
    ...compare('HttpService', () => new HttpService(createAxios()), app.get(HttpService), withService),
  ];
}
