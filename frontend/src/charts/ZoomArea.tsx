import { type PointerEvent, useState } from "react";
import { usePlotArea, useXAxisScale } from "recharts";
import type { Tick } from "./figure";

export type OnZoom = (from: string, to: string) => void;

/** Dragging across a plot zooms to the ticks within the stretch. */
export function ZoomArea({ ticks, onZoom }: { ticks: Tick[]; onZoom: OnZoom }) {
  const area = usePlotArea();
  const scale = useXAxisScale();
  const [drag, setDrag] = useState<[number, number] | null>(null);
  if (!area || !scale) return null;
  const at = (event: PointerEvent) =>
    event.clientX - event.currentTarget.getBoundingClientRect().left + area.x;
  const left = Math.min(...(drag ?? [0]));
  const right = Math.max(...(drag ?? [0]));
  const finish = () => {
    const [first, ...rest] = ticks.filter((tick) => {
      const x = scale(tick.position) ?? -1;
      return left <= x && x <= right;
    });
    const last = rest.at(-1);
    if (first && last) onZoom(first.key, last.key);
    setDrag(null);
  };
  return (
    <g>
      {drag && (
        <rect
          x={left}
          width={right - left}
          y={area.y}
          height={area.height}
          fill="currentColor"
          opacity={0.1}
        />
      )}
      <rect
        {...area}
        fill="none"
        pointerEvents="all"
        cursor="crosshair"
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setDrag([at(event), at(event)]);
        }}
        onPointerMove={(event) => drag && setDrag([drag[0], at(event)])}
        onPointerUp={finish}
        onPointerCancel={() => setDrag(null)}
      />
    </g>
  );
}
