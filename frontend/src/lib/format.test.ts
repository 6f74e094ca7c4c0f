import { expect, test } from "vitest";
import { columnFormat, formatChange, formatDuration, formatValue } from "./format";

test.each([
  [431_615.4, "1/s", "431,615"],
  [0.01234, "count", "0.0123"],
  [0, "1/s", "0"],
  [null, "ns", "–"],
  [850, "ns", "850 ns"],
  [12_345, "ns", "12.3 µs"],
  [999_700, "ns", "1 ms"],
  [4e12, "ns", "4,000 s"],
  [1.5 * 2 ** 30, "B/s", "1.5 GiB/s"],
  [99.25, "%", "99.3%"],
  [7, "J", "7 J"],
])("%s %s reads %s", (value, unit, text) => {
  expect(formatValue(value, unit)).toBe(text);
});

test.each([
  [[2_700, 2_240, 1_650_000, null], "ns", ["2.70 µs", "2.24 µs", "1,650.00 µs", "–"]],
  [[2, 0.00001, 0], "count", ["2.000", "<0.001", "0.000"]],
  [[83_258.2, 13.5], "1/s", ["83,258", "14"]],
  [[100, 99.9], "%", ["100.0%", "99.9%"]],
  [[2 ** 30, 2 ** 28], "B/s", ["1,024 MiB/s", "256 MiB/s"]],
  [[0, null], "ns", ["0 ns", "–"]],
])("a column of %j %s has one unit and one number of decimals", (values, unit, texts) => {
  expect(values.map(columnFormat(values, unit))).toEqual(texts);
});

test.each([
  [-0.1234, "−12.3%"],
  [0.05, "+5.0%"],
  [-0.0001, "0.0%"],
  [2.345, "+235%"],
])("a change of %s reads %s", (change, text) => {
  expect(formatChange(change)).toBe(text);
});

test.each([
  [0.5, "0.5 s"],
  [59.6, "1 min"],
  [125, "2 min 5 s"],
  [3599.7, "1 h"],
  [40_800, "11 h 20 min"],
])("%s seconds read %s", (seconds, text) => {
  expect(formatDuration(seconds)).toBe(text);
});
