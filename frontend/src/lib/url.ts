/** Search parameters stay text: the router's own parser would read kernel 6.10 as the number 6.1. */

type Value = string | number | boolean;

/** What a link may carry. A list is a repeated parameter; everything is read back as text. */
export type Search = Record<string, Value | readonly Value[] | null | undefined>;

export class BadLinkError extends Error {}

export function parseSearch(text: string): Record<string, string | string[]> {
  const params = new URLSearchParams(text);
  return Object.fromEntries(
    [...params].map(([name, value]) => {
      const values = params.getAll(name);
      return [name, values.length > 1 ? values : value];
    }),
  );
}

export function stringifySearch(search: Search): string {
  const pairs = Object.entries(search).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, String(value)]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}
