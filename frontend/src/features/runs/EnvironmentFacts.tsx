import { Stack } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schemas } from "../../api/client";
import { Disclosure } from "../../ui/Disclosure";
import { Facts } from "../../ui/Facts";

type Environment = Partial<Schemas["Environment-Output"]>;

interface Props {
  environment: Environment;
  /** Further facts to begin with. */
  before?: [string, ReactNode][];
}

/** What keeps runs apart, and folded beneath it all else that was observed. */
export function EnvironmentFacts({ environment, before = [] }: Props) {
  const facts = Object.entries(environment.facts ?? {});
  return (
    <Stack gap="xs">
      <Facts
        facts={[
          ...before,
          ["Kernel", environment.kernel],
          ["Build", environment.kernel_build ?? undefined],
          ["IOMMU", environment.iommu === "unknown" ? null : environment.iommu],
          [
            "Poll queues",
            environment.poll_queues ?? (
              <span key="none" className="muted">
                unknown, or not NVMe
              </span>
            ),
          ],
          ["Tool", environment.tool ?? undefined],
          ...Object.entries(environment.settings ?? {}),
        ]}
      />
      {facts.length > 0 && (
        <Disclosure summary={`What else was observed (${facts.length})`}>
          <Facts facts={facts} />
        </Disclosure>
      )}
    </Stack>
  );
}
