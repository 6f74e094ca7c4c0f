import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { ApiError } from "./client";

export const SESSION_KEY = ["session"];
export const OUTAGE_KEY = ["outage"];

function noteFailure(error: Error) {
  if (!(error instanceof ApiError)) return;
  if (error.status === 401) queryClient.setQueryData(SESSION_KEY, null);
  if (error.unavailable) queryClient.setQueryData(OUTAGE_KEY, error.message);
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noteFailure }),
  mutationCache: new MutationCache({
    onError: noteFailure,
    // Any change can move any figure. Only what is on screen is fetched again.
    onSuccess: () => void queryClient.invalidateQueries(),
  }),
  defaultOptions: {
    // The server is often on loopback, where the browser's idea of being offline means nothing.
    queries: { retry: false, staleTime: 5_000, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});
