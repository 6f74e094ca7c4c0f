import type { ReactNode } from "react";
import classes from "./ui.module.css";

export function Disclosure({
  summary,
  open,
  children,
}: {
  summary: string;
  open?: boolean;
  children: ReactNode;
}) {
  return (
    <details className={classes.disclosure} open={open}>
      <summary>{summary}</summary>
      {children}
    </details>
  );
}
