import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "../api/client";
import type { ChartSpec } from "./figure";

export type Filters = Schemas["CellFilter"];

// Each chart costs the server CPU, which the host `local` may be measuring on.
const LIVE_MS = 5000;

/** `live` is part of the key, so that the runs which ended a sweep are fetched as it stops. */
const following = (name: string, query: object, live = false) => ({
  queryKey: [name, query, live],
  refetchInterval: live && LIVE_MS,
  placeholderData: keepPreviousData,
});

export function useFigure(query: ChartSpec, live?: boolean) {
  return useQuery({
    ...following("figure", query, live),
    queryFn: ({ signal }) => unwrap(api.GET("/api/v1/figure", { params: { query }, signal })),
  });
}

export function useView(filters: Filters, view?: string, live?: boolean) {
  const query = { ...filters, view };
  return useQuery({
    ...following("view", query, live),
    queryFn: ({ signal }) => unwrap(api.GET("/api/v1/view", { params: { query }, signal })),
  });
}

export function useFacets(query: Filters) {
  return useQuery({
    ...following("facets", query),
    queryFn: ({ signal }) => unwrap(api.GET("/api/v1/facets", { params: { query }, signal })),
  });
}
