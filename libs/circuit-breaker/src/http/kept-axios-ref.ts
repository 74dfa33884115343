// Nest has no hook between making an `HttpService` and making the providers that inject it. The `axiosRef` that those
// read may therefore be an instance that is not this app's to protect, such as the default one of axios.
import type { ModulesContainer } from '@nestjs/core';
import type { AxiosInstance } from 'axios';

/** The names of the providers and controllers that inject `service`, and that are `instance` or have it in a field. */
export function keepersOf(modules: ModulesContainer, service: object, instance: AxiosInstance): string[] {
  return [...modules.values()]
    .flatMap(({ providers, controllers }) => [...providers.values(), ...controllers.values()])
    .filter(({ inject, metatype }) => {
      const tokens: unknown[] | undefined = inject ?? (metatype && Reflect.getMetadata('design:paramtypes', metatype));
      return tokens?.includes(service.constructor);
    })
    .filter((each) => each.instance === instance || fieldsOf(each.instance).includes(instance))
    .map(({ name }) => String(name));
}

/** It runs none of the user's getters. */
function fieldsOf(provider: unknown): unknown[] {
  return Object.values(Object.getOwnPropertyDescriptors(provider ?? {})).map(({ value }) => value);
}
