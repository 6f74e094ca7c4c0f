import { Button, NativeSelect, SegmentedControl, SimpleGrid, Stack, Text, TextInput } from "@mantine/core";
import type { ChangeEvent } from "react";
import type { Schemas } from "../../api/client";
import { Disclosure } from "../../ui/Disclosure";
import { Toggles } from "../../ui/Toggles";
import { type Draft, optionText, splitList, withOption } from "./draft";
import { type Option, PATTERNS, WORKLOADS, type WorkloadName } from "./workloads";

export interface FormProps {
  draft: Draft;
  edit: (change: Partial<Draft>) => void;
}

type TextField = { [Name in keyof Draft]: Draft[Name] extends string ? Name : never }[keyof Draft];

export function bind({ draft, edit }: FormProps, name: TextField) {
  return {
    value: draft[name],
    onChange: (event: ChangeEvent<{ value: string }>) => edit({ [name]: event.currentTarget.value }),
  };
}

export function PresetFields({ preset, ...form }: FormProps & { preset?: Schemas["PresetOut"] }) {
  return (
    <>
      <Text size="xs">{preset?.description}</Text>
      <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm" style={{ alignItems: "end" }}>
        <TextInput
          label="Scale"
          description="Multiplies run time, repeats and data size."
          {...bind(form, "scale")}
        />
        {preset && (
          <Button.Group>
            <Button variant="default" onClick={() => form.edit({ scale: String(preset.quick_scale ?? 1) })}>
              Quick look
            </Button>
            <Button variant="default" onClick={() => form.edit({ scale: "1" })}>
              Full scale
            </Button>
          </Button.Group>
        )}
      </SimpleGrid>
    </>
  );
}

export function CaseFields({ benchmarks, ...form }: FormProps & { benchmarks: string[] }) {
  const { draft, edit } = form;
  const workload = WORKLOADS[draft.workload];
  const own = draft.workload === "command";
  const offered = Object.entries(WORKLOADS).filter(
    ([name]) => name !== "command" || own || benchmarks.length,
  );
  const choose = (name: WorkloadName) =>
    edit({ workload: name, engine: WORKLOADS[name].usual, other_engines: "", option: [], tool: "iolab" });
  return (
    <>
      <SegmentedControl
        aria-label="Workload"
        style={{ alignSelf: "start" }}
        data={offered.map(([value, { label }]) => ({ value, label }))}
        value={draft.workload}
        onChange={(name) => choose(name as WorkloadName)}
      />
      <Toggles
        label={own ? "Benchmarks" : "Engines"}
        choices={own ? benchmarks : workload.engines}
        value={draft.engine}
        onChange={(engine) => edit({ engine })}
      />
      {draft.workload === "block" && (
        <>
          <Toggles label="Patterns" choices={PATTERNS} value={draft.rw} onChange={(rw) => edit({ rw })} />
          <SimpleGrid cols={3} spacing="sm">
            <TextInput label="Queue depths" placeholder="1" {...bind(form, "iodepth")} />
            <TextInput label="Block sizes" placeholder="4k" {...bind(form, "block_size")} />
            <TextInput label="Threads" placeholder="1" {...bind(form, "numjobs")} />
          </SimpleGrid>
        </>
      )}
      <SimpleGrid cols={3} spacing="sm">
        <TextInput label="Repeats" placeholder="3" inputMode="numeric" {...bind(form, "repeats")} />
        <TextInput label="Run time" placeholder="10s" {...bind(form, "runtime")} />
        <TextInput label="Warm-up" placeholder="none" {...bind(form, "ramp")} />
      </SimpleGrid>
      {!own && (
        <Disclosure
          key={draft.workload}
          summary="More axes and options"
          open={draft.workload !== "block" || undefined}
        >
          <Stack gap="sm">
            <SimpleGrid cols={{ base: 2, sm: 4 }} spacing="sm">
              {workload.options.map((option) => (
                <OptionField key={option.name} option={option} {...form} />
              ))}
              <TextInput label="Working set" placeholder="128M, or the device" {...bind(form, "size")} />
              {draft.workload === "block" && (
                <NativeSelect label="Tool" data={["iolab", "fio"]} {...bind(form, "tool")} />
              )}
            </SimpleGrid>
            <TextInput
              label="Other engines"
              placeholder="io_uring+single_issuer+defer_taskrun, io_uring+regring"
              {...bind(form, "other_engines")}
            />
          </Stack>
        </Disclosure>
      )}
    </>
  );
}

const WORDS: Record<string, string> = { false: "no", true: "yes" };

function OptionField({ option, draft, edit }: FormProps & { option: Option }) {
  const typed = optionText(draft, option.name);
  const set = (text: string) => edit({ option: withOption(draft, option.name, text) });
  return option.choices ? (
    <Toggles
      label={option.label}
      choices={option.choices}
      describe={(choice) => WORDS[choice]}
      // The first choice is the default, which is left unsaid: some engines refuse the option altogether.
      value={typed ? splitList(typed) : option.choices.slice(0, 1)}
      onChange={(values) => set(String(values) === option.choices?.[0] ? "" : String(values))}
    />
  ) : (
    <TextInput
      label={option.label}
      placeholder={option.placeholder}
      value={typed}
      onChange={(event) => set(event.currentTarget.value)}
    />
  );
}
