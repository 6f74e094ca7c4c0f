import { Group, Stack, Text, Title } from "@mantine/core";
import { type ReactNode, useEffect, useId } from "react";
import classes from "./ui.module.css";

interface Props {
  title: string;
  /** One quiet line beneath the title. */
  description?: ReactNode;
  /** Buttons and links, at the right of the title. */
  actions?: ReactNode;
  children: ReactNode;
}

/** The frame of every page: its one h1, which also names the browser's tab. */
export function Page({ title, tags, description, actions, children }: Props & { tags?: ReactNode }) {
  useEffect(() => {
    document.title = `${title} · iolab`;
  }, [title]);
  return (
    <Stack gap="sm">
      <Group justify="space-between" align="flex-start" gap="xs">
        <Stack gap={2} miw={0} flex="1 1 20rem">
          <Group gap="xs" mih={30}>
            <Title order={1} miw={0}>
              {title}
            </Title>
            {tags}
          </Group>
          {description && (
            <Text component="div" c="dimmed" size="xs">
              {description}
            </Text>
          )}
        </Stack>
        {actions && <Group gap="xs">{actions}</Group>}
      </Group>
      {children}
    </Stack>
  );
}

/** A titled panel of a page. */
export function Section({ title, description, actions, children }: Props) {
  const id = useId();
  return (
    <section className={classes.section} aria-labelledby={id}>
      <Group justify="space-between" gap="xs" mb={8}>
        <div>
          <Title order={2} id={id}>
            {title}
          </Title>
          {description && (
            <Text component="div" c="dimmed" size="xs">
              {description}
            </Text>
          )}
        </div>
        {actions && (
          <Group gap="xs" fz="xs">
            {actions}
          </Group>
        )}
      </Group>
      {children}
    </section>
  );
}

/** A panel whose content needs no title. */
export function Panel({ children }: { children: ReactNode }) {
  return <div className={classes.section}>{children}</div>;
}

/** A wide and a narrow column, which stack on a small screen. `level` gives both one height. */
export function Columns({ level, children }: { level?: boolean; children: ReactNode }) {
  return (
    <div className={classes.columns} style={level ? { alignItems: "stretch" } : undefined}>
      {children}
    </div>
  );
}
