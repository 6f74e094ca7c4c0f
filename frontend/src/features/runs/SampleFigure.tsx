import { Button, Title } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useId, useRef } from "react";
import classes from "../../charts/charts.module.css";
import { figurePicture, pngOf, svgText } from "../../charts/export/picture";
import { download } from "../../charts/export/save";
import type { TableState } from "../../charts/FigureView";
import { DataTable } from "../../ui/DataTable";
import { Failure } from "../../ui/states";

interface Props<Row> {
  title: string;
  /** What the vertical axis shows. */
  axis: string;
  caption: string;
  table: TableState;
  rows: Row[];
  /** `name` heads the CSV column, which holds the unrounded number. */
  columns: { name: keyof Row & string; title: string; format: (value: number) => string }[];
  children: (width: number) => ReactNode;
}

/** The frame of a plot of one run's own samples, with the table and the exports that every chart has. */
export function SampleFigure<Row extends object>({
  title,
  axis,
  caption,
  table: [tableOpen, setTableOpen],
  rows,
  columns,
  children,
}: Props<Row>) {
  const titleId = useId();
  const root = useRef<HTMLElement>(null);
  const { ref, width } = useElementSize();
  const picture = () => figurePicture(root.current as HTMLElement, title);
  const csvLines = () => {
    const quoted = `"${title} · ${caption.replaceAll('"', '""')}"`;
    const names = columns.map(({ name }) => name);
    return [[...names, "caption"], ...rows.map((row) => [...names.map((name) => row[name]), quoted])];
  };
  const makers = {
    svg: () => new Blob([svgText(picture())], { type: "image/svg+xml" }),
    png: () => pngOf(picture()),
    csv: () =>
      new Blob(["\ufeff", ...csvLines().map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" }),
  };
  const save = useMutation({
    mutationFn: async (format: keyof typeof makers) => download(await makers[format](), title, format),
  });
  return (
    <figure ref={root} className={classes.figure} aria-labelledby={titleId}>
      <div className={classes.heading}>
        <Title order={2} id={titleId}>
          {title}
        </Title>
        <div className={classes.actions} data-no-export>
          <Button
            variant={tableOpen ? "light" : "subtle"}
            size="compact-xs"
            aria-pressed={tableOpen}
            onClick={() => setTableOpen(!tableOpen)}
          >
            Table
          </Button>
          {(["svg", "png", "csv"] as const).map((format) => (
            <Button key={format} variant="subtle" size="compact-xs" onClick={() => save.mutate(format)}>
              {format.toUpperCase()}
            </Button>
          ))}
        </div>
      </div>
      <Failure error={save.error} />
      <p className={classes.quiet}>{axis}</p>
      <div
        ref={ref}
        className={classes.panel}
        role="img"
        aria-label={`${title}: the Table button gives its numbers`}
      >
        {children(width || 300)}
      </div>
      {tableOpen && (
        <div className={classes.numbers} data-no-export>
          <DataTable
            label={`Numbers of ${title}`}
            rows={rows}
            rowKey={(_, index) => index}
            columns={columns.map(({ name, title, format }) => ({
              title,
              kind: "num",
              cell: (row: Row) => format(Number(row[name])),
            }))}
          />
        </div>
      )}
      <figcaption className={classes.quiet}>{caption}</figcaption>
    </figure>
  );
}
