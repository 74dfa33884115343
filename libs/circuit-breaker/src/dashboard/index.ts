export type {
  BreakerDetail,
  BreakerRow,
  CircuitView,
  Control,
  DashboardView,
  History,
  StateChange,
  Standing,
  Traffic,
} from './api.js';
export { CircuitBreakerDashboardModule } from './dashboard.module.js';
export type { DashboardOptions } from './options.js';
