import type { Schemas } from "../../api/client";
import { columnFormat } from "../../lib/format";
import { DataTable } from "../../ui/DataTable";
import { formatShift, type Unit } from "./traces";
import classes from "./traces.module.css";

interface Props {
  label: string;
  title: string;
  unit: Unit;
  rows: Schemas["FunctionShift"][];
  code?: boolean;
}

export function ShiftTable({ label, title, unit, rows, code }: Props) {
  const format = columnFormat(
    rows.flatMap(({ before, after }) => [before, after]),
    unit,
  );
  const compared = rows.some(({ delta }) => delta !== null);
  return (
    <DataTable
      label={label}
      rows={rows}
      rowKey={({ name }) => name}
      columns={[
        {
          title,
          wide: true,
          cell: ({ name }) => <span className={code ? classes.name : undefined}>{name}</span>,
        },
        { title: "Before", kind: "num", cell: ({ before }) => format(before) },
        { title: "After", kind: "num", cell: ({ after }) => format(after) },
        compared && {
          title: "Change",
          kind: "num",
          cell: ({ delta, clear }) =>
            clear ? (
              <b>{formatShift(delta, unit)}</b>
            ) : (
              <span className="muted">
                {delta !== null && <small className={classes.unclear}>unclear</small>}{" "}
                {formatShift(delta, unit)}
              </span>
            ),
        },
      ]}
    />
  );
}
