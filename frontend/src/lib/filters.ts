/** The run filters, under the same names in a page's URL, in the API and on the command line. */
import * as z from "zod";
import { list, wholeNumber } from "./urlState";

export const IOMMU_STATES = ["off", "passthrough", "translated", "unknown"] as const;

const name = z.string().min(1, "expected a name");

export const cellFilter = z.object({
  host: list(name),
  target: list(name),
  kernel: list(name),
  // A plus sign typed into a URL arrives as a space.
  engine: list(name.transform((engine) => engine.replaceAll(" ", "+"))),
  rw: list(name),
  block_size: list(wholeNumber),
  iodepth: list(wholeNumber),
  iommu: list(z.enum(IOMMU_STATES)),
  poll_queues: list(z.union([wholeNumber, z.literal("unknown")], "expected a whole number or “unknown”")),
  sweep: list(wholeNumber),
  workload: list(name),
  case_id: list(name),
  direction: list(name),
  group: list(name),
  tool: list(name),
  cell: list(wholeNumber),
});

export type CellFilter = z.output<typeof cellFilter>;

export const FILTER_LABELS: Record<keyof CellFilter, string> = {
  host: "Host",
  target: "Target",
  kernel: "Kernel",
  engine: "Engine",
  rw: "Pattern",
  block_size: "Block size",
  iodepth: "Depth",
  iommu: "IOMMU",
  poll_queues: "Poll queues",
  sweep: "Sweep",
  workload: "Workload",
  case_id: "Case",
  direction: "Direction",
  group: "Group",
  tool: "Tool",
  cell: "Chart point",
};

export const FILTER_NAMES = Object.keys(FILTER_LABELS) as (keyof CellFilter)[];

/** The filters that are set in a page's state, without its other parameters. */
export function pickFilter(state: Partial<CellFilter>): Partial<CellFilter> {
  return Object.fromEntries(FILTER_NAMES.filter((key) => state[key]?.length).map((key) => [key, state[key]]));
}
