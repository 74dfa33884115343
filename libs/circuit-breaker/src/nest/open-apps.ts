// Nest injects nothing into the instances of `useValue` and `useFactory`, nor into those made with `new`. They find
// their app in this list of the process's apps.
import { processWide } from '../errors/brand.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';

export interface OpenApp {
  readonly registry: CircuitBreakerRegistry;
  /** What the app's values and factories have supplied so far. */
  readonly instances: () => object[];
  /** A later app has a higher number. */
  readonly order: number;
}

class OpenApps {
  /** The apps whose boot has finished. Nest does not tell a module that a boot failed, so no other app counts. */
  readonly running = new Set<OpenApp>();
  /** The apps not yet initialised, the newest first. A testing module that was only compiled is seldom closed. */
  private compiled: WeakRef<OpenApp>[] = [];
  private initialising: WeakRef<OpenApp> | undefined = undefined;
  private readonly owners = new WeakMap<object, OpenApp>();
  private count = 0;

  add(registry: CircuitBreakerRegistry, instances: () => object[]): OpenApp {
    const app = { registry, instances, order: ++this.count };
    this.compiled = [new WeakRef(app), ...this.compiled.filter((ref) => ref.deref() !== undefined)];
    return app;
  }

  /** Every factory has run by now, so the app's instances are recorded and it is searched no more. */
  initialise(app: OpenApp): void {
    this.remove(app);
    this.initialising = new WeakRef(app);
    for (const instance of app.instances()) this.owners.set(instance, app);
  }

  remove(app: OpenApp): void {
    this.compiled = this.compiled.filter((ref) => ref.deref() !== app);
    this.running.delete(app);
    if (this.initialising?.deref() === app) this.initialising = undefined;
  }

  /** A value may be listed in one testing module after another, and then belongs to the latest. */
  ownerOf(instance: object): OpenApp | undefined {
    const known = this.owners.get(instance);
    for (const ref of this.compiled) {
      const app = ref.deref();
      if (app === undefined || app.order <= (known?.order ?? 0) || !app.instances().includes(instance)) continue;
      this.owners.set(instance, app);
      return app;
    }
    return known;
  }

  /** The app for an instance made with `new`: the one that runs, or else the one whose hooks are being called. */
  get current(): OpenApp | undefined {
    const [first = this.initialising?.deref()] = this.running;
    return this.running.size > 1 ? undefined : first;
  }
}

export const openApps = processWide('open-apps', () => new OpenApps());
