import { Group, Stack, Text, TextInput } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type KeyboardEvent, useId, useMemo, useState } from "react";
import { api, type Schemas, unwrap } from "../../api/client";
import { Notice } from "../../ui/Notice";
import { Loaded } from "../../ui/states";
import {
  changeOf,
  costOfMatches,
  type Frame,
  gradeOf,
  layOut,
  neighbour,
  type Placed,
  treeOf,
} from "./flame";
import classes from "./flame.module.css";
import { type Comparison, formatCost, formatShift, ofFinding, type Unit } from "./traces";

const ROW_PX = 20;
const THINNEST_PX = 3;
const SHORTEST_LABEL_PX = 14;
const MARKS = ["▼▼", "▼", "", "▲", "▲▲"];
const LEGEND = ["much less", "less", "about the same", "more", "much more"];

interface Props {
  unit: Unit;
  zoom: string;
  onZoom: (path: string) => void;
}

export default function FlameGraph({ id, found, ...props }: Props & { id: number; found: Comparison }) {
  const query = useQuery({
    queryKey: ["stacks", id, found.before.traced_at, found.after.traced_at],
    queryFn: () => unwrap(api.GET("/api/v1/findings/{finding_id}/traces/stacks", ofFinding(id))),
    placeholderData: keepPreviousData,
  });
  return (
    <Loaded query={query} height={320}>
      {(rows) => <Graph rows={rows} {...props} />}
    </Loaded>
  );
}

function describeCosts(costs: Pick<Frame, "before" | "after">, unit: Unit): string {
  const change = changeOf(costs);
  if (change === null) return `${formatCost(costs.before ?? costs.after, unit)} for each I/O`;
  const [before, after] = [formatCost(costs.before, unit), formatCost(costs.after, unit)];
  return `${before} before, ${after} after, ${formatShift(change, unit)} for each I/O`;
}

function Graph({ rows, unit, zoom, onZoom }: Props & { rows: Schemas["Frame"][] }) {
  const frames = useMemo(() => treeOf(rows), [rows]);
  const { ref, width } = useElementSize();
  const [focused, setFocused] = useState<Frame>();
  const [hovered, setHovered] = useState<Frame>();
  const [sought, setSought] = useState("");
  const id = useId();
  const [root] = frames;
  if (!root) return null;

  const zoomed = frames.find(({ path }) => path === zoom);
  const placed = layOut(zoomed ?? root, THINNEST_PX / (width || 1000));
  const current =
    [focused, zoomed, root].find((wanted) => placed.some(({ frame }) => frame === wanted)) ?? root;
  const shown = hovered ?? current;
  const text = sought.trim().toLowerCase();
  const matches = (frame: Frame) => frame !== root && frame.name.toLowerCase().includes(text);
  const matched = (side: "before" | "after") =>
    root[side] === null ? null : costOfMatches(root, matches, side);
  const idOf = (one: Placed) => `${id}-${placed.indexOf(one)}`;

  const onKeyDown = (event: KeyboardEvent, from: Placed) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") onZoom(root.path);
    const next = neighbour(placed, from, event.key);
    if (next || event.key.startsWith("Arrow")) event.preventDefault();
    if (next) document.getElementById(idOf(next))?.focus();
  };

  return (
    <Stack gap="xs">
      {!zoomed && <Notice tone="warn">The frame in this link is not in the latest traces.</Notice>}
      <Group justify="space-between" align="flex-end" gap="xs">
        <TextInput
          label="Find a function"
          value={sought}
          onChange={(event) => setSought(event.currentTarget.value)}
        />
        {changeOf(root) !== null && (
          <div className={classes.legend}>
            Cost afterwards:
            {LEGEND.map((words, index) => (
              <span key={words} data-grade={index - 2}>
                {MARKS[index]} {words}
              </span>
            ))}
          </div>
        )}
      </Group>
      <Text size="xs" role="status" className={classes.readout} hidden={!text}>
        {text &&
          (frames.some(matches)
            ? `Matches: ${describeCosts({ before: matched("before"), after: matched("after") }, unit)}`
            : "No function matches.")}
      </Text>
      <Text size="xs" className={classes.readout} data-pinned>
        <b>{shown.name}</b> {describeCosts(shown, unit)}
      </Text>
      <div
        ref={ref}
        role="toolbar"
        aria-label="Flame graph"
        aria-describedby={`${id}-help`}
        className={classes.graph}
        style={{ height: ROW_PX * (1 + Math.max(...placed.map(({ row }) => row))) }}
        onPointerLeave={() => setHovered(undefined)}
      >
        {placed.map((one) => {
          const { frame } = one;
          const grade = gradeOf(frame, root);
          return (
            <button
              key={frame.path}
              id={idOf(one)}
              type="button"
              tabIndex={frame === current ? 0 : -1}
              aria-label={`${frame.name}, level ${one.row}: ${describeCosts(frame, unit)}`}
              data-grade={grade}
              data-match={text ? matches(frame) : undefined}
              style={{ top: one.row * ROW_PX, left: `${100 * one.left}%`, width: `${100 * one.width}%` }}
              onClick={() => onZoom(frame.path)}
              onFocus={() => {
                setFocused(frame);
                setHovered(undefined);
              }}
              onPointerMove={() => setHovered(frame)}
              onKeyDown={(event) => onKeyDown(event, one)}
            >
              {one.width * width >= SHORTEST_LABEL_PX && `${MARKS[grade + 2]} ${frame.name}`}
            </button>
          );
        })}
      </div>
      <Text id={`${id}-help`} c="dimmed" size="xs">
        Callers are above their callees. Width is CPU cost for each I/O, both sides together. Arrow keys move,
        Enter or a click zooms, and Escape zooms out.
      </Text>
    </Stack>
  );
}
