import { BadRequestException, ConflictException, NotFoundException } from '@nestjs/common';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { Breaker } from '../registry/breaker.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { show, suggest, unknownBreaker } from '../errors/wording.js';
import type { CircuitId, CircuitView, Control } from './api.js';
import { circuitView, overridesWithin, targetLabels } from './circuits.js';
import type { HttpRequest } from './http.js';
import { INSTANCE } from './instance.js';
import type { ControlQuery } from './query.js';

const METHODS = new Map<Control, 'forceOpen' | 'forceClosed' | 'reset'>([
  ['force-open', 'forceOpen'],
  ['force-closed', 'forceClosed'],
  ['reset', 'reset'],
]);

/** Where Passport strategies and JWT payloads usually keep who the user is. */
const USER_FIELDS = ['username', 'email', 'id', 'userId', 'sub'];

/** Logs who asked for the control, applies it, and returns the circuit as it then is. */
export function applyControl(registry: CircuitBreakerRegistry, request: HttpRequest, query: ControlQuery): CircuitView {
  const control = request.params.control as Control;
  const method = METHODS.get(control);
  if (method === undefined) {
    throw new NotFoundException(`There is no control named ${show(control)}. Use ${[...METHODS.keys()].join(', ')}.`);
  }
  requireReach(registry, query);
  const circuit = circuitOf(registry, query);
  const { core } = circuit;
  const ended = control === 'reset' && circuit.key === undefined ? endedOverrides(core) : '';
  core.runtime.log.write(
    'warn',
    `${core.label}${nameOf(query)}: ${control} from the dashboard, ${who(request)}${ended}`,
  );
  circuit[method]();
  return circuitView(core, circuit.snapshot());
}

/** A load balancer may pass a control to an instance that cannot take it where it is meant to go. */
function requireReach({ runtime: { fleet } }: CircuitBreakerRegistry, { instance, reach }: ControlQuery): void {
  if (instance !== undefined && instance !== INSTANCE) {
    throw new ConflictException(
      `The control was meant for the instance ${show(instance)}, but reached ${show(INSTANCE)}. ` +
        `Try again, or open the dashboard at that instance's own address${fleet ? '' : ', or use sharedState'}.`,
    );
  }
  if (reach === 'fleet' && !fleet?.isConnected) {
    throw new ConflictException(
      `The control was meant for the fleet, but reached ${show(INSTANCE)}, which is out of touch with it. Try again.`,
    );
  }
}

function nameOf({ key, target }: CircuitId): string {
  return key !== undefined ? ` key ${show(key)}` : target !== undefined ? ` target ${show(target)}` : '';
}

function endedOverrides(core: BreakerCore): string {
  const { count, circuits } = overridesWithin(core);
  if (count === 0) return '';
  const more = count > circuits.length ? ` and ${count - circuits.length} more` : '';
  return `. This ends the overrides of${circuits.map(nameOf).join(',')}${more}`;
}

function circuitOf(registry: CircuitBreakerRegistry, { breaker: name = '', key, target }: ControlQuery): Breaker {
  if (!registry.has(name)) throw new NotFoundException(unknownBreaker(name, [...registry.runtime.cores.keys()]));
  const breaker = registry.get(name);
  const { label, pool } = breaker.core;
  if (pool === undefined) {
    if (target !== undefined) throw new BadRequestException(`${label} is no pool, so it has keys and no targets.`);
    return key === undefined ? breaker : breaker.forKey(key);
  }
  if (key !== undefined) throw new BadRequestException(`${label} is a pool, so it has targets and no keys.`);
  if (target === undefined) return breaker;
  const labels = targetLabels(breaker.core);
  for (const [real, shown] of labels) if (shown === target) return breaker.forKey(real);
  throw new NotFoundException(`${label} has no target ${show(target)}.${suggest(target, labels.values())}`);
}

function who({ ip, user }: HttpRequest): string {
  const name = [user, ...USER_FIELDS.map((field) => Object(user)[field])].find(
    (value) => typeof value === 'string' || typeof value === 'number',
  );
  return `${name === undefined ? '' : `by ${show(name)} `}at ${show(ip)}`;
}
