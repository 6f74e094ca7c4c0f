import * as z from "zod";
import type { Answer } from "../../api/client";
import { cellFilter } from "../../lib/filters";
import { formatBytes } from "../../lib/format";
import { list } from "../../lib/urlState";

export type RunPage = Answer<"/api/v1/runs">;
export type Run = RunPage["runs"][number];

export const STATUSES = ["ok", "unsupported", "failed"] as const;

export const runFilter = cellFilter.extend({
  run: list(z.guid("expected a run’s id")),
  status: list(z.enum(STATUSES)),
});

export type RunFilter = Partial<z.output<typeof runFilter>>;

type Options = NonNullable<Run["options"]>;

/** The options of a case by the group that they belong to, without its prefix. Its own are under "". */
export function optionsByGroup(run: Run): Map<string, Options> {
  const options = run.options ?? {};
  const groups = new Map<string, Options>();
  for (const [name, value] of Object.entries(options)) {
    const prefix = name.slice(0, Math.max(name.indexOf("."), 0));
    const group = `${prefix}.rw` in options ? prefix : "";
    groups.set(group, { ...groups.get(group), [group ? name.slice(group.length + 1) : name]: value });
  }
  return groups;
}

/** A case in a few words, such as `libaio randread 4 KiB depth 8 buffered`. */
export function describeCase(fields: Record<string, Options[string] | undefined>): string {
  const { engine, rw, block_size, iodepth, numjobs, ...rest } = fields;
  return [
    engine,
    rw,
    block_size && formatBytes(Number(block_size)),
    iodepth && `depth ${iodepth}`,
    Number(numjobs) > 1 && `${numjobs} threads`,
    ...describeOptions(rest),
  ]
    .filter(Boolean)
    .join(" ");
}

function describeOptions(options: object): string[] {
  return Object.entries(options)
    .filter(([name, value]) => value !== null && name !== "import_scope")
    .map(([name, value]) => (value === true ? name : `${name}=${value}`));
}
