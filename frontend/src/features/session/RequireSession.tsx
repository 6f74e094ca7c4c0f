import { Outlet } from "@tanstack/react-router";
import { lazy } from "react";
import { Loaded } from "../../ui/states";
import { useSession } from "./session";

const SignedOut = lazy(() => import("./SignedOut"));

/** The URL stays as it is, so a link opens once its reader has signed in. */
export function RequireSession() {
  return <Loaded query={useSession()}>{(user) => (user ? <Outlet /> : <SignedOut />)}</Loaded>;
}
