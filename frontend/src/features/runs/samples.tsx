import { Text } from "@mantine/core";
import { CartesianGrid, Line, LineChart, ReferenceArea, ReferenceLine, XAxis, YAxis } from "recharts";
import { AXIS, GRID, TEXT } from "../../charts/axes";
import { lineLook } from "../../charts/engineStyle";
import type { TableState } from "../../charts/FigureView";
import { linearScale, logScale } from "../../charts/scale";
import { formatCompact, formatNanoseconds, formatNumber } from "../../lib/format";
import { Section } from "../../ui/Page";
import { logBins, timelinePoints } from "./bins";
import type { Run } from "./runs";
import { SampleFigure } from "./SampleFigure";

interface Props {
  run: Run;
  caption: string;
  table: TableState;
}

const FRAME = { height: 200, margin: { top: 16, right: 20, bottom: 0, left: 0 }, accessibilityLayer: false };
const X = { ...AXIS, type: "number", height: 36 } as const;
const Y = {
  ...AXIS,
  type: "number",
  width: 46,
  axisLine: false,
  tickLine: false,
  tickFormatter: formatCompact,
} as const;
// Below one, so that a bin with a single I/O still has a bar.
const FLOOR = 0.5;

const below = (value: string) => ({ ...TEXT, value, position: "insideBottom", offset: 2 }) as const;
const colourOf = ({ engine }: Run) =>
  lineLook({ engine, hue: 0, variant: 0, label: "", knee: null, points: [] }).colour;

function Absent({ title, children }: { title: string; children: string }) {
  return (
    <Section title={title}>
      <Text c="dimmed" size="xs">
        {children}
      </Text>
    </Section>
  );
}

export function Histogram({ run, caption, table }: Props) {
  const bins = logBins(run.histogram ?? []);
  if (!bins.length)
    return (
      <Absent title="Latency histogram">None was recorded. Of fio’s formats, only json+ has one.</Absent>
    );
  const across = logScale(Math.min(...bins.map((bin) => bin.from)), Math.max(...bins.map((bin) => bin.to)));
  const decades = Math.ceil(Math.log10(Math.max(10, ...bins.map((bin) => bin.count))));
  const counts = Array.from({ length: decades + 1 }, (_, power) => 10 ** power);
  return (
    <SampleFigure
      title="Latency histogram"
      axis="Operations (log scale)"
      caption={caption}
      table={table}
      rows={bins.map(({ from, to, count }) => ({ from_ns: from, to_ns: to, count }))}
      columns={[
        { name: "from_ns", title: "From", format: formatNanoseconds },
        { name: "to_ns", title: "To", format: formatNanoseconds },
        { name: "count", title: "Operations", format: formatNumber },
      ]}
    >
      {(width) => (
        <LineChart width={width} data={bins} {...FRAME}>
          <CartesianGrid {...GRID} vertical={false} />
          <XAxis
            {...X}
            dataKey="from"
            scale="log"
            domain={across.domain}
            ticks={across.ticks}
            tickFormatter={formatNanoseconds}
            label={below("Latency (log scale), lower is better")}
          />
          <YAxis
            {...Y}
            dataKey="count"
            scale="log"
            domain={[FLOOR, 10 ** decades]}
            ticks={counts}
            interval={0}
          />
          {bins.map(({ from, to, count }) => (
            <ReferenceArea
              key={from}
              x1={from}
              x2={to}
              y1={FLOOR}
              y2={count}
              fill={colourOf(run)}
              fillOpacity={0.85}
              ifOverflow="visible"
            />
          ))}
          {run.p50_ns != null && (
            <ReferenceLine
              x={run.p50_ns}
              stroke="currentColor"
              strokeDasharray="3 3"
              label={{ ...TEXT, value: "p50", position: "top", dx: -10 }}
            />
          )}
          {run.p99_ns != null && (
            <ReferenceLine
              x={run.p99_ns}
              stroke="currentColor"
              strokeDasharray="3 3"
              label={{ ...TEXT, value: "p99", position: "top", dx: 10 }}
            />
          )}
        </LineChart>
      )}
    </SampleFigure>
  );
}

export function Timeline({ run, caption, table }: Props) {
  const points = timelinePoints(run.timeline ?? []);
  if (!points.length)
    return (
      <Absent title="Timeline">None was recorded: it takes a run of iolab’s own, of a second or more.</Absent>
    );
  const across = linearScale(0, points.at(-1)?.second ?? 1);
  const up = linearScale(0, Math.max(...points.map((point) => point.rate)), 4);
  return (
    <SampleFigure
      title="Timeline"
      axis="Operations a second, higher is better"
      caption={caption}
      table={table}
      rows={points.map(({ second, rate }) => ({ second, iops: rate }))}
      columns={[
        { name: "second", title: "Up to second", format: formatNumber },
        { name: "iops", title: "Operations a second", format: formatNumber },
      ]}
    >
      {(width) => (
        <LineChart width={width} data={points} {...FRAME}>
          <CartesianGrid {...GRID} vertical={false} />
          <XAxis
            {...X}
            dataKey="second"
            domain={across.domain}
            ticks={across.ticks}
            label={below("Time (s)")}
          />
          <YAxis {...Y} domain={up.domain} ticks={up.ticks} interval={0} />
          <Line
            dataKey="rate"
            stroke={colourOf(run)}
            strokeWidth={1.75}
            dot={points.length < 40 && { fill: colourOf(run), r: 2 }}
            activeDot={false}
            isAnimationActive={false}
          />
        </LineChart>
      )}
    </SampleFigure>
  );
}
