import { init } from 'echarts';
import { mean, type Result } from './results.js';
import { ideal } from './scenario.js';
import type { Contender } from './simulate.js';

/** Seconds that each point averages, which hides the noise of the arrivals. */
const STEP_SECONDS = 2;

/** An SVG of answers delivered over time, in the result's first run. */
export function drawChart({ scenario, scores }: Result, contenders: readonly Contender[]): string {
  const seconds = Array.from({ length: scenario.seconds / STEP_SECONDS }, (_, step) => step * STEP_SECONDS);
  const line = (name: string, valueAt: (second: number) => number, style: object = {}): object => ({
    name,
    type: 'line',
    symbol: 'none',
    data: seconds.map((second) => [second + STEP_SECONDS / 2, valueAt(second)]),
    ...style,
  });
  const chart = init(null, null, { renderer: 'svg', ssr: true, width: 880, height: 400 });
  chart.setOption({
    animation: false,
    backgroundColor: '#fff',
    color: ['#d1410c', '#2f6fb0', '#3c9a6b', '#777'],
    title: {
      text: 'Answers delivered while a dependency can carry only 40% of the load',
      left: 'center',
      top: 10,
      textStyle: { fontSize: 16 },
    },
    legend: { bottom: 8, icon: 'roundRect', itemHeight: 4 },
    grid: { left: 64, right: 24, top: 52, bottom: 84 },
    xAxis: {
      name: 'seconds (simulated)',
      nameLocation: 'middle',
      nameGap: 26,
      max: scenario.seconds,
      splitLine: { show: false },
    },
    yAxis: { name: 'answers a second', nameLocation: 'middle', nameGap: 40 },
    series: [
      ...contenders.map((contender, index) => {
        const { answersBySecond } = scores.get(contender)![0]!;
        const style = index === 0 ? { z: 5, lineStyle: { width: 3 } } : { lineStyle: { width: 1.5 } };
        return line(contender.name, (second) => mean(answersBySecond.slice(second, second + STEP_SECONDS)), style);
      }),
      line('possible', (second) => scenario.rate * ideal(scenario, scenario.at(second)).possible, {
        lineStyle: { type: 'dashed', width: 1 },
      }),
    ],
  });
  const svg = chart.renderToSVGString();
  chart.dispose();
  return svg;
}
