import type { ReactNode } from "react";
import classes from "./Toggles.module.css";

interface Props<Value extends string> {
  label: string;
  /** For a row whose choices explain themselves. */
  hideLabel?: boolean;
  choices: readonly Value[];
  value: readonly Value[];
  describe?: (choice: Value) => ReactNode;
  onChange: (value: Value[]) => void;
}

/** Any of a few choices, all in sight: checkboxes in a row. */
export function Toggles<Value extends string>({
  label,
  hideLabel,
  choices,
  value,
  describe,
  onChange,
}: Props<Value>) {
  const all = [...new Set([...choices, ...value])];
  const toggle = (choice: Value) =>
    onChange(all.filter((other) => value.includes(other) !== (other === choice)));
  return (
    <fieldset className={classes.toggles} aria-label={label}>
      {!hideLabel && <legend>{label}</legend>}
      {all.map((choice) => (
        <label key={choice}>
          <input type="checkbox" checked={value.includes(choice)} onChange={() => toggle(choice)} />
          {describe?.(choice) ?? choice}
        </label>
      ))}
    </fieldset>
  );
}
