/** Plots take their ink from the text colour alone, so that they follow the theme and survive export. */
export const TEXT = { fontSize: 11, fill: "currentColor", opacity: 0.8 };
export const RULE = { stroke: "currentColor", strokeOpacity: 0.35 };
export const GRID = { stroke: "currentColor", strokeOpacity: 0.09 };
export const AXIS = { tick: TEXT, axisLine: RULE, tickLine: RULE, tickSize: 4, allowDataOverflow: true };

/** Roughly the width of a character of `TEXT`. */
export const CHARACTER = 6.4;

/** Kernel releases and engines differ at both ends, so the middle gives way. */
export function shorten(text: string, most: number): string {
  if (text.length <= most) return text;
  const end = Math.floor(most / 3);
  return `${text.slice(0, most - end - 1)}…${text.slice(-end)}`;
}
