import type { HttpServer } from '@nestjs/common';
import { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { isObservable, lastValueFrom } from 'rxjs';
import type { FallbackPolicy } from '../fallback/fallback.js';
import { getRegistryRef } from '../registry/attachments.js';

/** Nest ignores what a route with `@Res()` returns, so this sends the fallback's value, unless it has answered itself. */
export function sendingToResponse(fallback: FallbackPolicy, responseIndex: number): FallbackPolicy {
  const run: FallbackPolicy['run'] = async (self, error, args, stored) => {
    const answer = await fallback.run(self, error, args, stored);
    const value = isObservable(answer) ? await lastValueFrom(answer, { defaultValue: undefined }) : answer;
    const response = args[responseIndex] as { raw?: unknown } | undefined;
    const adapter = adapterOf(self);
    // A fallback that pipes a stream returns nothing, or the response.
    const isAnswer = value !== undefined && value !== response && value !== response?.raw;
    if (isAnswer && response && adapter && !adapter.isHeadersSent(response)) adapter.reply(response, value);
    return value;
  };
  return { ...fallback, run };
}

function adapterOf(controller: unknown): HttpServer | undefined {
  const modules = getRegistryRef(Object(controller));
  if (!(modules instanceof ModulesContainer)) return undefined;
  const [host] = [...modules.values()].flatMap(({ providers }) => providers.get(HttpAdapterHost) ?? []);
  return (host?.instance as HttpAdapterHost | undefined)?.httpAdapter;
}
