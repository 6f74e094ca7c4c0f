import * as z from "zod";
import type { Answer } from "../../api/client";
import { cellFilter } from "../../lib/filters";
import { list } from "../../lib/urlState";

export type RunPage = Answer<"/api/v1/runs">;
export type Run = RunPage["runs"][number];

export const STATUSES = ["ok", "unsupported", "failed"] as const;

export const runFilter = cellFilter.extend({
  run: list(z.guid("expected a run’s id")),
  status: list(z.enum(STATUSES)),
});

export type RunFilter = Partial<z.output<typeof runFilter>>;

/** The options that set a case apart, such as `buffered` and `submit_batch=8`. */
export function describeOptions(run: Run): string[] {
  return Object.entries(run.options ?? {})
    .filter(([name, value]) => value !== null && name !== "import_scope")
    .map(([name, value]) => (value === true ? name : `${name}=${value}`));
}
