import { Link, useNavigate } from "@tanstack/react-router";
import { type AnchorHTMLAttributes, createContext, use, useCallback } from "react";
import type { Point } from "./figure";

/** True within a result set, whose points lead to its own copies of their runs. */
export const Frozen = createContext(false);

function destination({ cells }: Point, frozen: boolean) {
  return { to: frozen ? "." : "/runs", search: { cell: cells }, resetScroll: !frozen } as const;
}

export function useOpenPoint() {
  const navigate = useNavigate();
  const frozen = use(Frozen);
  return useCallback((point: Point) => void navigate(destination(point, frozen)), [navigate, frozen]);
}

export function PointLink({ point, ...anchor }: { point: Point } & AnchorHTMLAttributes<HTMLAnchorElement>) {
  return <Link {...anchor} {...destination(point, use(Frozen))} preload={false} />;
}
