import { formatNanoseconds } from "../../lib/format";
import type { Comparison } from "./traces";
import classes from "./traces.module.css";

const SIDES = { before: "Before", after: "After" } as const;

/** A stacked bar for each side, on one scale, with a tick at the latency that the engine itself measured. */
export function StageBars({ found }: { found: Comparison }) {
  const sides = (["before", "after"] as const).flatMap((side) => {
    const { latency_ns: latency, accounted } = found[side];
    return latency && accounted !== null ? [{ side, latency, accounted }] : [];
  });
  const scale = Math.max(...sides.map(({ latency, accounted }) => latency * Math.max(1, accounted)));
  const share = (ns: number) => `${(100 * ns) / scale}%`;
  return (
    <figure className={classes.stages}>
      {sides.map(({ side, latency, accounted }) => {
        const parts = found.stages.flatMap(({ stage, label, [side]: ns }) =>
          ns === null ? [] : [{ stage, ns, text: `${label} ${formatNanoseconds(ns)}` }],
        );
        return (
          <div key={side}>
            <b>{SIDES[side]}</b>{" "}
            <span className="muted">
              {formatNanoseconds(latency)} an I/O, of which the stages add up to {Math.round(100 * accounted)}
              %
            </span>
            <div
              className={classes.bar}
              role="img"
              aria-label={`${SIDES[side]}: ${parts.map(({ text }) => text).join(", ")}`}
            >
              {parts.map(({ stage, ns, text }) => (
                <span key={stage} data-stage={stage} title={text} style={{ width: share(ns) }} />
              ))}
              <i style={{ left: share(latency) }} />
            </div>
          </div>
        );
      })}
      <figcaption className={classes.legend}>
        {found.stages.map(({ stage, label }) => (
          <span key={stage}>
            <span data-stage={stage} /> {label}
          </span>
        ))}
        <span>
          <i /> the engine's own clock
        </span>
      </figcaption>
    </figure>
  );
}
