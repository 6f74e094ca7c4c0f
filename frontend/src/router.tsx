import { createRootRoute, createRoute, createRouter, lazyRouteComponent } from "@tanstack/react-router";
import type { FunctionComponent } from "react";
import { RequireSession } from "./features/session/RequireSession";
import { parseSearch, type Search, stringifySearch } from "./lib/url";
import { NotFound, PageError } from "./shell/PageError";
import { Shell } from "./shell/Shell";
import { Loading } from "./ui/states";

// Each page checks its own parameters with `useUrlState`, so its schema loads only with it.
const root = createRootRoute({ component: Shell, validateSearch: (search: Search) => search });
const signedIn = createRoute({ getParentRoute: () => root, id: "signedIn", component: RequireSession });

/** A page that loads on demand. Beneath `root` it needs no sign-in. */
function page<Parent extends typeof root | typeof signedIn, Path extends string>(
  parent: Parent,
  path: Path,
  load: () => Promise<{ default: FunctionComponent }>,
) {
  return createRoute({ getParentRoute: () => parent, path, component: lazyRouteComponent(load) });
}

const routeTree = root.addChildren([
  signedIn.addChildren([page(signedIn, "/", () => import("./features/overview/OverviewPage"))]),
]);

export const router = createRouter({
  routeTree,
  parseSearch,
  stringifySearch,
  scrollRestoration: true,
  defaultPreload: "intent",
  defaultErrorComponent: PageError,
  defaultNotFoundComponent: NotFound,
  defaultPendingComponent: () => <Loading height={320} />,
});

declare module "@tanstack/react-router" {
  interface Register {
    router: typeof router;
  }
}
