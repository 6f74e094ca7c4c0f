import { Text } from "@mantine/core";
import { Link } from "@tanstack/react-router";
import { plural } from "../../lib/format";
import { Section } from "../../ui/Page";
import { Loaded } from "../../ui/states";
import { FindingList } from "../findings/FindingList";
import { useFindings } from "../findings/findings";

const SHOWN = 4;

export function OpenRegressions({ kernels }: { kernels: number }) {
  const query = useFindings({});
  const open = query.data?.filter((finding) => finding.open) ?? [];
  const past = query.data?.filter((finding) => finding.kind === "regression" && !finding.open) ?? [];
  const title = open.length
    ? plural(open.length, "open regression")
    : query.data
      ? "No open regressions"
      : "Regressions";
  return (
    <Section
      title={title}
      actions={
        query.data?.length ? (
          <Link to="/findings">All {plural(query.data.length, "finding")}</Link>
        ) : undefined
      }
    >
      <Loaded query={query} height={56}>
        {() => {
          if (open.length) return <FindingList findings={open.slice(0, SHOWN)} />;
          if (past.length) return <FindingList findings={past.slice(0, 2)} />;
          return (
            <Text c="dimmed" size="xs">
              {kernels > 1
                ? "No case became clearly slower from one kernel or setting to the next."
                : "Finding one takes a second kernel or setting. Boot another and run the same sweep again, or import older results."}
            </Text>
          );
        }}
      </Loaded>
    </Section>
  );
}
