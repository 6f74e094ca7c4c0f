import type { ReactNode } from "react";
import classes from "./ui.module.css";

export type Tone = "muted" | "info" | "good" | "warn" | "bad";

/** A state in a word. The word carries the meaning; the colour only helps. */
export function Tag({
  tone = "muted",
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ReactNode;
}) {
  return (
    <span className={classes.tag} data-tone={tone} title={title}>
      {children}
    </span>
  );
}

export function SyntheticTag() {
  return (
    <Tag tone="warn" title="Made up by iolab demo, not measured">
      synthetic
    </Tag>
  );
}
