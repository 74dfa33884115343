import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { timeOfDay } from './format.js';

const HEIGHT = 150;
const SHORTEST_MS = 60_000;
const TICKS_MS = [10_000, 15_000, 30_000, 60_000, 120_000];
const darkScheme = matchMedia('(prefers-color-scheme: dark)');

export interface Line {
  label: string;
  /** The name of a colour in the styles. */
  colour: string;
  values: (number | null)[];
  /** Makes it a layer of a stack, filled from here down to the line before. */
  tops?: number[];
}

interface Props {
  title: string;
  note: string;
  at: number[];
  lines: Line[];
  format(value: number): string;
}

/** Values over time. The legend shows those under the pointer, or else the latest. */
export function Chart(props: Props): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const chart = new uPlot(
      optionsFor(() => latest.current),
      dataOf(latest.current),
      host.current!,
    );
    const resizes = new ResizeObserver(() => chart.setSize({ width: host.current!.clientWidth, height: HEIGHT }));
    const repaint = (): void => chart.redraw();
    resizes.observe(host.current!);
    darkScheme.addEventListener('change', repaint);
    plot.current = chart;
    return () => {
      darkScheme.removeEventListener('change', repaint);
      resizes.disconnect();
      chart.destroy();
    };
  }, []);
  useLayoutEffect(() => plot.current!.setData(dataOf(props)), [props.at]);

  return (
    <figure>
      <figcaption>
        <h3>{props.title}</h3> <span class="muted">{props.note}</span>
      </figcaption>
      <div ref={host} />
    </figure>
  );
}

function dataOf({ at, lines }: Props): uPlot.AlignedData {
  return [at, ...lines.map(({ values, tops }) => tops ?? values)];
}

/** Read at each paint, since a canvas does not follow the colour scheme by itself. */
function paint(name: string): () => string {
  return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** A value between two gaps, such as a probe's, has no line to be seen on. */
function lonePoints(plot: uPlot, series: number): number[] {
  const values = Array.from(plot.data[series]!, (value) => value ?? undefined);
  const has = (step: number): boolean => values[step] !== undefined;
  return [...values.keys()].filter((step) => has(step) && !has(step - 1) && !has(step + 1));
}

function optionsFor(props: () => Props): uPlot.Options {
  const { lines, format } = props();
  const axis = { stroke: paint('muted'), font: '11px system-ui, sans-serif', ticks: { show: false } };
  const legend = (values: (number | null)[], step: number | null, show: (value: number) => string): string => {
    const value = values.at(step ?? -1) ?? null;
    return value === null ? '–' : show(value);
  };
  return {
    width: 300,
    height: HEIGHT,
    ms: 1,
    padding: [8, 26, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: 'detail', setSeries: false } },
    legend: { markers: { width: 0, fill: (_plot, series) => `var(--${lines[series - 1]?.colour})` } },
    scales: {
      x: { range: (_plot, first, last) => (last ? [Math.min(first, last - SHORTEST_MS), last] : [null, null]) },
      y: { range: (_plot, _least, most) => [0, most * 1.1 || 1] },
    },
    axes: [
      { ...axis, size: 24, space: 80, incrs: TICKS_MS, grid: { show: false }, values: (_, at) => at.map(timeOfDay) },
      { ...axis, size: 54, grid: { stroke: paint('line'), width: 1 }, values: (_, ticks) => ticks.map(format) },
    ],
    bands: lines.flatMap(({ tops }, index) => (tops && index > 0 ? [{ series: [index + 1, index] }] : [])),
    series: [
      { label: 'At', value: (_plot, _at, _series, step) => legend(props().at, step, timeOfDay) },
      ...lines.map(({ label, colour, tops }, index): uPlot.Series => ({
        label,
        stroke: paint(colour),
        value: (_plot, _top, _series, step) => legend(props().lines[index]!.values, step, format),
        ...(tops
          ? { fill: paint(colour), width: 0, points: { show: false }, paths: uPlot.paths.stepped!({ align: -1 }) }
          : { width: 1.5, points: { show: false, filter: lonePoints, size: 4, width: 0, fill: paint(colour) } }),
      })),
    ],
  };
}
