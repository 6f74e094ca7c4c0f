import { expect, test } from "vitest";
import { costOfMatches, type Frame, gradeOf, layOut, treeOf } from "./flame";

const frames = treeOf(
  (
    [
      ["all", 0, 100, 140],
      ["read", 1, 60, 100],
      ["map", 2, 0, 40],
      ["read", 2, 20, 20],
      ["irq", 1, 39.9, 40],
      ["rare", 1, 0.1, 0],
    ] as const
  ).map(([name, depth, before, after]) => ({ name, depth, before, after })),
);
const at = (path: string) => frames.find((frame) => frame.path === path) as Frame;

test("zooming keeps the callers at full width and scales the callees", () => {
  const placed = layOut(at("all;read"), 0).map(({ frame, row, left, width }) => [
    frame.name,
    row,
    left,
    width,
  ]);
  expect(placed).toEqual([
    ["all", 0, 0, 1],
    ["read", 1, 0, 1],
    ["map", 2, 0, 0.25],
    ["read", 2, 0.25, 0.25],
  ]);
});

test("a recursive match is counted once", () => {
  expect(costOfMatches(at("all"), ({ name }) => name === "read", "after")).toBe(100);
});

test("a change that is tiny beside the whole is not marked, however large in itself", () => {
  const grades = ["all;read;map", "all", "all;irq", "all;rare"].map((path) => gradeOf(at(path), at("all")));
  expect(grades).toEqual([2, 1, 0, 0]);
});
