import { Bar, BarChart, CartesianGrid, ReferenceLine, useXAxisScale, XAxis, YAxis } from "recharts";
import { AXIS, CHARACTER, GRID, RULE, shorten, TEXT } from "./axes";
import { engineLook, lineLook } from "./engineStyle";
import {
  type Figure,
  type Line,
  type Panel,
  type Point,
  plotted,
  plottedText,
  tickPhrase,
  ticksOf,
} from "./figure";
import type { PointHandlers } from "./PointDetails";
import type { ValueAxis } from "./scale";

interface Props {
  figure: Figure;
  panel: Panel;
  axis: ValueAxis;
  width: number;
  handlers: PointHandlers;
}

interface Row {
  line: Line;
  point: Point;
  label: string;
  /** Names the group that this row begins. */
  heading?: string;
}

const ROW = 20;

/** Bars lie on their side, each with its own name and number, so that they need no legend. */
function rowsOf(figure: Figure, panel: Panel): (Row | null)[] {
  const groups = ticksOf(figure, panel).map((tick) => ({
    name: tickPhrase(figure, tick.key),
    bars: panel.lines.flatMap((line) =>
      line.points.filter((point) => point.x === tick.key).map((point) => ({ line, point })),
    ),
  }));
  if (panel.lines.length === 1)
    return groups.flatMap(({ name, bars }) => bars.map((bar) => ({ ...bar, label: name })));
  return groups.flatMap(({ name, bars }) => [
    null,
    ...bars.map((bar, index) => ({ ...bar, label: bar.line.label, heading: index ? undefined : name })),
  ]);
}

export function BarPlot({ figure, panel, axis, width, handlers }: Props) {
  const rows = rowsOf(figure, panel);
  const longest = Math.max(
    ...rows.map((row) => Math.max(row?.label.length ?? 0, Math.min(row?.heading?.length ?? 0, 24))),
  );
  const gutter = Math.min(longest * CHARACTER + 16, width * 0.45);
  const every = Math.ceil((axis.ticks.length * 42) / (width - gutter - 76));
  return (
    <BarChart
      layout="vertical"
      width={width}
      height={rows.length * ROW + 28}
      margin={{ top: 4, right: 76, bottom: 0, left: gutter }}
      data={rows.map((_, index) => ({ index, span: axis.domain }))}
      accessibilityLayer={false}
    >
      <CartesianGrid {...GRID} horizontal={false} syncWithTicks />
      <XAxis
        {...AXIS}
        allowDataOverflow={false}
        type="number"
        domain={axis.domain}
        ticks={axis.ticks.filter((_, index) => (index - axis.ticks.indexOf(0)) % every === 0)}
        tickFormatter={axis.format}
        interval={0}
        height={24}
      />
      <YAxis type="category" dataKey="index" hide />
      <ReferenceLine x={0} {...RULE} />
      <Bar
        dataKey="span"
        isAnimationActive={false}
        shape={({ y, height, index }) => {
          const row = rows[index];
          return row ? (
            <BarRow {...{ figure, row, axis, width, gutter, handlers }} y={y + height / 2} />
          ) : (
            <g />
          );
        }}
      />
    </BarChart>
  );
}

function BarRow({
  figure,
  row,
  axis,
  width,
  gutter,
  y,
  handlers,
}: Omit<Props, "panel"> & { row: Row; gutter: number; y: number }) {
  const scale = useXAxisScale();
  const { line, point } = row;
  const x = (value: number) => scale?.(Math.min(Math.max(value, axis.domain[0]), axis.domain[1])) ?? 0;
  const drawn = plotted(figure, point);
  const { colour } = figure.spec.x === "engine" ? engineLook(point.x) : lineLook(line);
  const [start, end] = [x(0), x(drawn?.value ?? 0)];
  const [low = end, high = end] = (drawn?.span ?? []).map(x);
  const hollow = point.status === "suspect";
  return (
    <g {...handlers(line, point)} data-value={drawn?.value}>
      {row.heading && (
        <text {...TEXT} x={0} y={y - ROW + 6} fontWeight={600} opacity={1}>
          {shorten(row.heading, Math.floor(width / 7))}
        </text>
      )}
      <text {...TEXT} x={gutter - 8} y={y + 4} textAnchor="end">
        {shorten(row.label, Math.floor((gutter - 10) / CHARACTER))}
      </text>
      {drawn && (
        <rect
          x={Math.min(start, end)}
          y={y - 7}
          width={Math.abs(end - start)}
          height={14}
          fill={colour}
          fillOpacity={hollow ? 0.08 : 0.9}
          stroke={hollow ? colour : "none"}
        />
      )}
      {drawn?.span && <path d={`M${low} ${y - 3}v6m0-3H${high}m0-3v6`} stroke="currentColor" opacity={0.7} />}
      <text {...TEXT} x={Math.max(start, end, high) + 6} y={y + 4} fontStyle={drawn ? undefined : "italic"}>
        {plottedText(figure, point)}
      </text>
    </g>
  );
}
