import { useMutation, useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../../api/client";
import { SESSION_KEY } from "../../api/queryClient";

/** Its data is the user, or null when nobody is signed in. */
export function useSession() {
  return useQuery({
    queryKey: SESSION_KEY,
    queryFn: () => unwrap(api.GET("/api/v1/session")),
    staleTime: 60_000,
  });
}

/** Whether to offer controls that change data. The server decides in any case. */
export function useCanOperate(): boolean {
  const role = useSession().data?.role;
  return role === "operator" || role === "admin";
}

export function useSignOut() {
  return useMutation({
    mutationFn: () => unwrap(api.DELETE("/api/v1/session")),
    // A fresh page keeps nothing of what was fetched.
    onSuccess: () => window.location.assign("/"),
  });
}
