import { Inject, Injectable, Module, type OnApplicationShutdown } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';

/**
 * Tells when the other modules have shut down. Nest 11 and later shut a global module down last, but Nest 10 does it
 * first. Its own module takes the other end of the order, so the later of the two hooks is the last on every major.
 */
@Injectable()
export class LastHook implements OnApplicationShutdown {
  private hasShutDown = false;
  private waiting: (() => void) | undefined = undefined;

  constructor(@Inject(ModulesContainer) modules: ModulesContainer) {
    // Hooks run in the order of distance from the root module, whose own is not negative.
    for (const module of modules.values()) if (module.metatype === LastHookModule) module.distance = -1;
  }

  /** A global module calls this from its own `onApplicationShutdown`. */
  afterShutdown(callback: () => void): void {
    if (this.hasShutDown) callback();
    else this.waiting = callback;
  }

  onApplicationShutdown(): void {
    this.hasShutDown = true;
    this.waiting?.();
  }
}

@Module({ providers: [LastHook], exports: [LastHook] })
export class LastHookModule {}
