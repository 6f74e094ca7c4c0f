/** The tree of a differential flame graph, and moving about in it. */
import type { Schemas } from "../../api/client";

export interface Frame extends Omit<Schemas["Frame"], "depth"> {
  /** Its callers' names and its own, joined by `;`. */
  path: string;
  /** Both sides count, so that a function that came or went keeps its place. */
  weight: number;
  caller?: Frame;
  callees: Frame[];
}

export function treeOf(rows: Schemas["Frame"][]): Frame[] {
  const chain: Frame[] = [];
  return rows.map(({ depth, ...row }) => {
    const caller = chain[depth - 1];
    const frame: Frame = {
      ...row,
      path: caller ? `${caller.path};${row.name}` : row.name,
      weight: (row.before ?? 0) + (row.after ?? 0),
      caller,
      callees: [],
    };
    caller?.callees.push(frame);
    chain[depth] = frame;
    return frame;
  });
}

export const changeOf = ({ before, after }: Pick<Frame, "before" | "after">) =>
  before === null || after === null ? null : after - before;

export interface Placed {
  frame: Frame;
  row: number;
  /** As shares of the whole width. */
  left: number;
  width: number;
}

/** The callers of `zoomed` at full width, then it and all below it that is at least `thinnest` wide. */
export function layOut(zoomed: Frame, thinnest: number): Placed[] {
  const callers: Frame[] = [];
  for (let frame = zoomed.caller; frame; frame = frame.caller) callers.unshift(frame);
  const placed = callers.map((frame, row) => ({ frame, row, left: 0, width: 1 }));
  const place = (frame: Frame, row: number, left: number) => {
    const width = frame.weight / zoomed.weight;
    if (width < thinnest) return;
    placed.push({ frame, row, left, width });
    let next = left;
    for (const callee of frame.callees) {
      place(callee, row + 1, next);
      next += callee.weight / zoomed.weight;
    }
  };
  place(zoomed, callers.length, 0);
  return placed;
}

/** Where a key leads from a frame. Down takes the widest callee, and sideways stays in the row. */
export function neighbour(placed: Placed[], from: Placed, key: string): Placed | undefined {
  const row = placed.filter((one) => one.row === from.row);
  const moves: Record<string, Placed | undefined> = {
    ArrowUp: placed.find(({ frame }) => frame === from.frame.caller),
    ArrowDown: placed.filter(({ frame }) => frame.caller === from.frame).sort((a, b) => b.width - a.width)[0],
    ArrowLeft: row[row.indexOf(from) - 1],
    ArrowRight: row[row.indexOf(from) + 1],
    Home: placed[0],
  };
  return moves[key];
}

/** The cost of the matching frames, counting none twice that is called by another. */
export function costOfMatches(
  frame: Frame,
  matches: (frame: Frame) => boolean,
  side: "before" | "after",
): number {
  if (matches(frame)) return frame[side] ?? 0;
  return frame.callees.reduce((sum, callee) => sum + costOfMatches(callee, matches, side), 0);
}

/** -2 to 2: how far a frame's cost fell or rose. A change that is tiny beside the whole is likely chance. */
export function gradeOf(frame: Frame, whole: Frame): number {
  const change = changeOf(frame) ?? 0;
  const relative = (2 * Math.abs(change)) / frame.weight;
  if (relative < 0.1 || Math.abs(change) < 0.0025 * whole.weight) return 0;
  return Math.sign(change) * (relative < 0.5 ? 1 : 2);
}
