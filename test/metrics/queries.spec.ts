// The alert rules in the manual and the Grafana dashboard, against a real scrape.
import { expect, it } from '@jest/globals';
import { CircuitBreakerPrometheusModule } from 'nestjs-firebreak/prometheus';
import { readFileSync } from 'node:fs';
import { register } from 'prom-client';
import { parse } from 'yaml';
import { callHost, HOSTS } from '../support/hosts.js';
import { startApp } from './traffic.js';

const { rules } = parse(/^```yaml$(.*?)^```$/ms.exec(readFileSync('docs/metrics.md', 'utf8'))[1]).groups[0];
const { panels, templating } = JSON.parse(readFileSync('docs/grafana.json', 'utf8'));
const queries = [
  ...rules.map(({ expr }) => expr),
  ...panels.flatMap(({ targets = [] }) => targets.map(({ expr, legendFormat }) => `${expr} # ${legendFormat}`)),
  ...templating.list.filter(({ type }) => type === 'query').map(({ query }) => query),
];

/** The labels of each series by metric, with those that Prometheus adds. */
async function scrape() {
  const { app, registry } = await startApp([HOSTS, CircuitBreakerPrometheusModule]);
  registry.register('trial', { observeOnly: true });
  await callHost(app, 'a.test');
  await registry
    .get('keyed')
    .forKey('a')
    .execute(async () => {});
  const published = {};
  for (const { name, values } of await register.getMetricsAsJSON()) {
    for (const { metricName = name, labels } of values)
      (published[metricName] ??= []).push({ job: 'app', instance: 'one', ...labels });
  }
  return published;
}

/** The metrics, labels and label values that a query names and that are not published. */
function unknownsIn(query, published) {
  const unknowns = [];
  const labels = new Set();
  for (const [, metric, matchers = ''] of query.matchAll(/(circuit_breaker_\w+)(?:\{(.*?)\})?/g)) {
    const series = published[metric] ?? [];
    if (series.length === 0) unknowns.push(metric);
    for (const label of Object.keys(series[0] ?? {})) labels.add(label);
    for (const [, label, pattern] of matchers.matchAll(/(\w+)[=!~]+"(.*?)"/g)) {
      for (const value of pattern.startsWith('$') ? ['.+'] : pattern.split('|')) {
        if (!series.some((each) => new RegExp(`^${value}$`).test(each[label] ?? '')))
          unknowns.push(`${label}=${value}`);
      }
    }
  }
  const named = query.match(/(?<=\b(?:by|on) \()[^)]*|(?<=\{\{)\w+|(?<=^label_values.*, )\w+(?=\)$)/g) ?? [];
  return [...unknowns, ...named.flatMap((list) => list.split(', ')).filter((label) => !labels.has(label))];
}

it('every metric, label and label value in the alert rules and the Grafana dashboard exists', async () => {
  const published = await scrape();
  expect(queries.filter((query) => query.includes('circuit_breaker_'))).toHaveLength(queries.length);
  expect(queries.flatMap((query) => unknownsIn(query, published).map((name) => `${name} in ${query}`))).toEqual([]);

  const faulty = 'sum by (host) (circuit_breaker_state{state=~"open|ajar"} + circuit_breaker_gone) # {{key}}';
  expect(unknownsIn(faulty, published)).toEqual(['state=ajar', 'circuit_breaker_gone', 'host', 'key']);
});

it('every alert that pages leaves out a breaker that only observes', () => {
  const paging = rules.filter(({ labels }) => labels.severity === 'page');
  expect(paging.map(({ alert }) => alert)).toEqual(expect.arrayContaining(['CircuitOpen', 'HostOpen']));
  for (const { expr } of paging) expect(expr).toMatch(/unless on \(.*\) circuit_breaker_observe_only > 0/);
});
