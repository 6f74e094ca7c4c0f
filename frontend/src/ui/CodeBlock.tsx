import { Button } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import classes from "./ui.module.css";

/** Text to paste elsewhere. `label` names it for the Copy button. */
export function CodeBlock({ label, children }: { label: string; children: string }) {
  const clipboard = useClipboard();
  return (
    <div className={classes.code}>
      <pre>{children}</pre>
      <Button
        variant="default"
        size="compact-xs"
        aria-label={`Copy the ${label}`}
        onClick={() => clipboard.copy(children)}
      >
        {clipboard.copied ? "Copied" : clipboard.error ? "Copy by hand" : "Copy"}
      </Button>
    </div>
  );
}
