import { Button, Checkbox, Popover, TextInput } from "@mantine/core";
import { useState } from "react";
import classes from "./charts.module.css";

export interface Choice {
  value: string;
  label: string;
  detail?: string;
}

interface Props {
  label: string;
  choices: Choice[];
  value: string[];
  onChange: (value: string[]) => void;
}

const SEARCH_BEYOND = 12;

/** A button that names what is chosen, and opens a checklist. */
export function Picker({ label, choices, value, onChange }: Props) {
  const [search, setSearch] = useState("");
  // A link may name what no run has; it must still be possible to take it off.
  const unlisted = value.filter((one) => !choices.some((choice) => choice.value === one));
  const all: Choice[] = [...unlisted.map((one) => ({ value: one, label: one })), ...choices];
  const chosen = all.filter((choice) => value.includes(choice.value)).map((choice) => choice.label);
  const toggle = (one: string) =>
    onChange(value.includes(one) ? value.filter((other) => other !== one) : [...value, one]);
  return (
    <Popover position="bottom-start" shadow="md" trapFocus returnFocus onClose={() => setSearch("")}>
      <Popover.Target>
        <Button variant="default" className={classes.picker} data-chosen={chosen.length > 0 || undefined}>
          {label}
          {chosen.length > 0 && `: ${chosen.length > 2 ? `${chosen.length} chosen` : chosen.join(", ")}`}
        </Button>
      </Popover.Target>
      <Popover.Dropdown className={classes.choices}>
        {all.length > SEARCH_BEYOND && (
          <TextInput
            aria-label={`Find in ${label}`}
            placeholder="Find"
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
        )}
        {all
          .filter((choice) => choice.label.toLowerCase().includes(search.toLowerCase()))
          .map((choice) => (
            <div key={choice.value} className={classes.choice}>
              <Checkbox
                label={choice.label}
                checked={value.includes(choice.value)}
                onChange={() => toggle(choice.value)}
              />
              <span className="muted">{choice.detail}</span>
            </div>
          ))}
        {!all.length && <span className="muted">The selected runs do not differ in this.</span>}
      </Popover.Dropdown>
    </Popover>
  );
}
