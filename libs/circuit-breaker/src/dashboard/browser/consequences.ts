// What a control would really do, for the dialog that asks for a confirmation.
import type { BreakerDetail, Control, DashboardView } from '../api.js';
import { counted, visible } from './format.js';
import type { ControlRequest } from './server.js';
import { partName, stateName } from './wording.js';

export const CONTROL_LABELS: Record<Control, string> = {
  'force-open': 'Force open',
  'force-closed': 'Force closed',
  reset: 'Reset',
};

export interface Consequences {
  /** What the control is meant to do. Absent if something keeps it from doing so. */
  effect?: string;
  warnings: string[];
}

export function consequencesOf(request: ControlRequest, breaker: BreakerDetail, view: DashboardView): Consequences {
  const obstacle = obstacleTo(request, breaker);
  const warnings = [
    ...(obstacle === undefined ? outageFrom(request, breaker) : [obstacle]),
    endedOverrides(request, breaker),
    ...doubtsAboutKey(request, breaker),
    ...(view.sharing?.connected === false ? risksWithoutRedis(request, breaker) : []),
  ];
  return {
    effect: obstacle === undefined ? effectOf(request) : undefined,
    warnings: warnings.filter((warning) => warning !== undefined),
  };
}

/** Which circuits and instances a control reaches. */
export function reachOf(request: ControlRequest, breaker: BreakerDetail, { sharing, instance }: DashboardView): string {
  const circuits = isForBreaker(request) && breaker.parts ? `all its ${partName(breaker)}s, on ` : '';
  if (sharing === undefined) return `This applies to ${circuits}this instance only (${instance}).`;
  return sharing.connected
    ? `This applies to ${circuits}the instances that are in touch with Redis, and to the others once they are.`
    : `This applies to ${circuits}this instance now (${instance}), and the others only once it is back in touch with them.`;
}

function isForBreaker({ key, target }: ControlRequest): boolean {
  return key === undefined && target === undefined;
}

function effectOf({ control, target }: ControlRequest): string {
  switch (control) {
    case 'force-open':
      return `${target === undefined ? 'It refuses every call' : 'The pool sends it no calls'} until someone resets it.`;
    case 'force-closed':
      return 'It stays closed, however many calls fail, until someone resets it. Timeouts and limits still apply.';
    case 'reset':
      return 'Any override ends, and it closes with a clean window: all traffic returns at once.';
  }
}

function obstacleTo(request: ControlRequest, breaker: BreakerDetail): string | undefined {
  const { override, observeOnly, circuits } = breaker;
  if (override !== undefined && !isForBreaker(request)) {
    return (
      `This will not change traffic. The whole breaker is ${stateName(override)}, and its override beats that of ` +
      'any key or target. Reset the breaker first.'
    );
  }
  if (observeOnly) return 'This breaker only observes. Its state will change, but it refuses no call in any state.';
  const circuit = circuits.find(({ key, target }) => key === request.key && target === request.target) ?? breaker;
  if (request.control === 'reset' && circuit.heldByGauge) {
    return 'Any override ends, but a gauge is high, so it will be open until the gauge falls.';
  }
  return undefined;
}

/** What follows when a control leaves the whole breaker refusing. */
function outageFrom(request: ControlRequest, { targetsInUse, critical }: BreakerDetail): (string | undefined)[] {
  const isLastTarget = request.target !== undefined && targetsInUse?.every((target) => target === request.target);
  if (request.control !== 'force-open' || !(isLastTarget || isForBreaker(request))) return [];
  return [
    isLastTarget ? 'No other target is taking calls, so the pool will refuse every call until one does.' : undefined,
    critical
      ? 'This breaker is critical, so a health check that includes it will report down. A load balancer may then stop ' +
        'sending any request to the instances that this reaches, even for this page.'
      : undefined,
  ];
}

function risksWithoutRedis(request: ControlRequest, breaker: BreakerDetail): (string | undefined)[] {
  return [
    'This instance is out of touch with Redis. If it restarts before Redis is back, this control is lost.',
    request.control === 'reset' && isForBreaker(request)
      ? `Once Redis is back, this also ends earlier overrides of ${partName(breaker)}s that this instance cannot ` +
        'see: those set on another instance, or before this one started.'
      : undefined,
  ];
}

function endedOverrides(request: ControlRequest, breaker: BreakerDetail): string | undefined {
  const { overrides, parts } = breaker;
  const { count, circuits } = overrides;
  if (count === 0 || parts === undefined || !isForBreaker(request)) return undefined;
  const names = circuits.map(({ key, target, override }) => `${visible(key ?? target!)} (${stateName(override)})`);
  if (count > names.length) names.push(`and ${count - names.length} more`);
  const verb = request.control === 'reset' ? 'also ends' : 'overrules';
  return `This ${verb} the ${count === 1 ? 'override' : 'overrides'} of ${counted(count, partName(breaker))}: ${names.join(', ')}.`;
}

function doubtsAboutKey({ key }: ControlRequest, { circuits }: BreakerDetail): (string | undefined)[] {
  if (key === undefined) return [];
  const isKnown = circuits.some((circuit) => circuit.key === key);
  return [
    visible(key) === key ? undefined : 'This key holds spaces or hidden characters. A key without them is another key.',
    isKnown ? undefined : 'This instance has no circuit for this key so far. Check its spelling.',
  ];
}
