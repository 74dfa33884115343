// A Kafka controller that has asked for a message again also wants those again that a breaker refuses.
import { UseFilters, type ArgumentsHost, type Type } from '@nestjs/common';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerError } from '../errors/errors.js';
import { filterClass } from './filters.js';
import { isPatternHandler, methodsOf } from './handlers.js';
import { rpcPayload, standingFor, type Microservices } from './transport-errors.js';

const watched = processWide('watched-controllers', () => new WeakSet<Type>());
/** The errors that have left such a controller, each with the package that has Kafka's classes. */
const redelivered = processWide('redelivered-errors', () => new WeakMap<object, Microservices>());

/** Nest asks this filter about each error before any other. It takes note and catches nothing. */
export function watchForRedelivery(type: Type, microservices: Microservices): void {
  if (watched.has(type)) return;
  watched.add(type);
  let hasAsked = false;
  const Watcher = filterClass((error) => {
    hasAsked ||= error instanceof microservices.KafkaRetriableException;
    if (hasAsked && error instanceof CircuitBreakerError) redelivered.set(error, microservices);
    return false;
  });
  for (const value of methodsOf(type).filter(isPatternHandler))
    UseFilters(new Watcher())(type.prototype, value.name, { value });
}

/** The exception that has Kafka deliver the message again, if its controller wants that. */
export function toRedelivery(error: CircuitBreakerError, host: ArgumentsHost): Error | undefined {
  const microservices = redelivered.get(error);
  if (microservices === undefined || !(host.getArgByIndex(1) instanceof microservices.KafkaContext)) return undefined;
  return standingFor(error, new microservices.KafkaRetriableException(rpcPayload(error, host)));
}
