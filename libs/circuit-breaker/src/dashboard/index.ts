export type {
  BreakerDetail,
  BreakerRow,
  CircuitId,
  CircuitListing,
  CircuitView,
  Control,
  DashboardView,
  History,
  HostView,
  Incident,
  IncidentCounts,
  Pulse,
  Refusals,
  StateChange,
  Standing,
  Traffic,
} from './api.js';
export { CircuitBreakerDashboardModule } from './dashboard.module.js';
export type { DashboardOptions } from './options.js';
