export type {
  BreakerDetail,
  BreakerRow,
  CircuitId,
  CircuitListing,
  CircuitView,
  Control,
  DashboardView,
  History,
  Incident,
  IncidentCounts,
  Refusals,
  StateChange,
  Standing,
  Traffic,
} from './api.js';
export { CircuitBreakerDashboardModule } from './dashboard.module.js';
export type { DashboardOptions } from './options.js';
