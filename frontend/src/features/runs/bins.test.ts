import { expect, test } from "vitest";
import { logBins, timelinePoints } from "./bins";

test("every I/O lands in the bin that holds its latency", () => {
  const bins = logBins([
    [0, 1],
    [1000, 90],
    [1100, 5],
    [5000, 0],
    [2_000_000, 4],
  ]);
  expect(bins.map(({ from, count }) => [Math.round(from), count])).toEqual([
    [1, 1],
    [1000, 95],
    [1_995_262, 4],
  ]);
});

test("a timeline is drawn second by second unless it is very long", () => {
  expect(timelinePoints([5, 7])).toEqual([
    { second: 1, rate: 5 },
    { second: 2, rate: 7 },
  ]);
  const day = timelinePoints(Array.from({ length: 86_400 }, (_, second) => second % 2));
  expect(day.length).toBeLessThanOrEqual(2000);
  expect(day.at(-1)).toEqual({ second: 86_400, rate: 0.5 });
});
