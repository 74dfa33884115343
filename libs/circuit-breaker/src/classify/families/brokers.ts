// kafkajs, amqplib and amqp-connection-manager.
import type { ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';

const RULES: readonly Rule[] = [
  ['network-timeout', 'message', /^Connection timeout$/],
  ['timeout', 'name', /^KafkaJS(RequestTimeoutError|(Lock)?Timeout)$/],
  ['reset', 'name', /^KafkaJSConnectionClosedError$/],
  ['network', 'name', /^KafkaJSConnectionError$/],
  // A Kafka broker's answers.
  ['timeout', 'type', /^REQUEST_TIMED_OUT$/],
  ['failure', 'type', /^((LEADER|BROKER)_NOT_AVAILABLE|NOT_ENOUGH_REPLICAS(_AFTER_APPEND)?|KAFKA_STORAGE_ERROR)$/],
  ['bug', 'type', /^(MESSAGE|RECORD_LIST)_TOO_LARGE$/],

  ['network-timeout', 'message', /^(Heartbeat timeout|amqp-connection-manager: connect timeout)$/],
  // This is all that amqp-connection-manager says when `publishTimeout` has passed.
  ['timeout', 'message', /^timeout$/],
  ['reset', 'message', /^Unexpected close$/],
  ['network', 'message', /^Socket closed abruptly during opening handshake$/],
];

export function recogniseBroker(error: ErrorFields): Finding | undefined {
  return lookUp(RULES, error);
}
