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
  page(root, "/r/$id", () => import("./features/result-sets/ResultSetPage")),
  page(root, "/sign-in", () => import("./features/session/SignInPage")),
  signedIn.addChildren([
    page(signedIn, "/account", () => import("./features/people/AccountPage")),
    page(signedIn, "/people", () => import("./features/people/PeoplePage")),
    page(signedIn, "/audit", () => import("./features/people/AuditPage")),
    page(signedIn, "/history", () => import("./features/history/HistoryPage")),
    page(signedIn, "/explore", () => import("./features/explore/ExplorePage")),
    page(signedIn, "/engines", () => import("./features/engines/EnginesPage")),
    page(signedIn, "/result-sets", () => import("./features/result-sets/ResultSetsPage")),
    page(signedIn, "/", () => import("./features/overview/OverviewPage")),
    page(signedIn, "/sweeps", () => import("./features/sweeps/SweepsPage")),
    page(signedIn, "/sweeps/new", () => import("./features/sweeps/NewSweepPage")),
    page(signedIn, "/sweeps/$id", () => import("./features/sweeps/SweepPage")),
    page(signedIn, "/hosts", () => import("./features/hosts/HostsPage")),
    page(signedIn, "/hosts/$id", () => import("./features/hosts/HostPage")),
    page(signedIn, "/add-host", () => import("./features/hosts/AddHostPage")),
    page(signedIn, "/runs", () => import("./features/runs/RunsPage")),
    page(signedIn, "/runs/$id", () => import("./features/runs/RunPage")),
    page(signedIn, "/import", () => import("./features/imports/ImportPage")),
    page(signedIn, "/findings", () => import("./features/findings/FindingsPage")),
    page(signedIn, "/findings/$id", () => import("./features/findings/FindingPage")),
    page(signedIn, "/compare", () => import("./features/compare/ComparePage")),
  ]),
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
