const BINS_A_DECADE = 20;
const MOST_POINTS = 2000;

export interface Bin {
  from: number;
  to: number;
  count: number;
}

/** Pairs of latency and count, gathered into bins of equal width on a log axis. Empty bins are left out. */
export function logBins(histogram: number[][]): Bin[] {
  const counts = new Map<number, number>();
  for (const [ns = 0, count = 0] of histogram) {
    const index = Math.floor(BINS_A_DECADE * Math.log10(Math.max(1, ns)) + 1e-9);
    if (count) counts.set(index, (counts.get(index) ?? 0) + count);
  }
  const edge = (index: number) => 10 ** (index / BINS_A_DECADE);
  return [...counts].map(([index, count]) => ({ from: edge(index), to: edge(index + 1), count }));
}

/** A point for each second, at its end; in a very long run, the mean of every few. */
export function timelinePoints(timeline: number[]): { second: number; rate: number }[] {
  const step = Math.ceil(timeline.length / MOST_POINTS) || 1;
  return Array.from({ length: Math.ceil(timeline.length / step) }, (_, index) => {
    const rates = timeline.slice(index * step, (index + 1) * step);
    return { second: index * step + rates.length, rate: rates.reduce((a, b) => a + b) / rates.length };
  });
}
