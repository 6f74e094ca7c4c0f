import { useQuery, useQueryClient } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { api, type Schemas, unwrap } from "../../api/client";

export type Investigation = Schemas["InvestigationOut"];

/** A finding's investigations, newest first. The rest of the page is fetched again as each step ends. */
export function useInvestigations(finding: number, enabled: boolean) {
  const query = useQuery({
    queryKey: ["investigations", finding],
    queryFn: () => unwrap(api.GET("/api/v1/investigations", { params: { query: { finding } } })),
    enabled,
    refetchInterval: ({ state }) => (state.data?.[0]?.state === "running" ? 2_000 : 30_000),
  });
  const client = useQueryClient();
  const latest = query.data?.[0];
  const progress = latest && `${latest.id} ${latest.state} ${latest.steps.length}`;
  const seen = useRef(progress);
  useEffect(() => {
    if (seen.current && seen.current !== progress) void client.invalidateQueries();
    seen.current = progress;
  }, [client, progress]);
  return query;
}
