import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../../api/client";
import { ChangeMap } from "../../charts/ChangeMap";
import { ReadyView } from "../../charts/ReadyView";
import { plural } from "../../lib/format";
import { ButtonLink } from "../../ui/ButtonLink";
import { Columns, Page } from "../../ui/Page";
import { Loaded } from "../../ui/states";
import { isActive, useSweeps } from "../sweeps/sweeps";
import { LabNow } from "./LabNow";
import { OpenRegressions } from "./OpenRegressions";
import { WaysToBegin } from "./WaysToBegin";

export default function OverviewPage() {
  const sweeps = useSweeps({ limit: 20 });
  const live = sweeps.data?.some(isActive) ?? false;
  const facets = useQuery({
    // `live` is part of the key, so that a sweep's last runs are counted as it ends.
    queryKey: ["overview facets", live],
    placeholderData: keepPreviousData,
    queryFn: () => unwrap(api.GET("/api/v1/facets")),
    refetchInterval: ({ state }) => (live || !state.data?.runs ? 3000 : 30_000),
  });
  const count = (name: string) =>
    facets.data?.facets.find((facet) => facet.name === name)?.values.length ?? 0;
  const runs = facets.data?.runs;
  return (
    <Page
      title="Overview"
      description={
        runs
          ? `${plural(runs, "run")} of ${plural(count("kernel"), "kernel")} on ${plural(count("host"), "host")}`
          : "\u00a0"
      }
      actions={
        <>
          <ButtonLink to="/import" variant="default">
            Import results
          </ButtonLink>
          <ButtonLink to="/sweeps/new">New sweep</ButtonLink>
        </>
      }
    >
      <Loaded query={facets} height={480}>
        {({ runs }) =>
          runs || live ? (
            <>
              <Columns level>
                <OpenRegressions kernels={count("kernel")} />
                <LabNow sweeps={sweeps} />
              </Columns>
              <ChangeMap />
              <ReadyView filters={{}} live={live} />
            </>
          ) : (
            <WaysToBegin />
          )
        }
      </Loaded>
    </Page>
  );
}
