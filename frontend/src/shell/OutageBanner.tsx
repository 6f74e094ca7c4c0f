import { skipToken, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { OUTAGE_KEY, queryClient } from "../api/queryClient";
import { Notice } from "../ui/Notice";

/** Shown from the first call that finds the server unavailable until it is healthy again. */
export function OutageBanner() {
  const { data: cause } = useQuery<string | null>({ queryKey: OUTAGE_KEY, queryFn: skipToken });

  useEffect(() => {
    if (!cause) return;
    const timer = setInterval(async () => {
      const answer = await fetch("/healthz").catch(() => null);
      if (!answer?.ok) return;
      queryClient.setQueryData(OUTAGE_KEY, null);
      void queryClient.invalidateQueries();
    }, 2000);
    return () => clearInterval(timer);
  }, [cause]);

  if (!cause) return null;
  return (
    <Notice
      tone="warn"
      title="iolab is unavailable"
      role="alert"
      pos="sticky"
      top={8}
      mb="md"
      style={{ zIndex: 50 }}
    >
      {cause} What you see may be out of date; this page carries on by itself when the server is back.
    </Notice>
  );
}
