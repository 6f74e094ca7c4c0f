import { Button, Group, Text } from "@mantine/core";
import * as z from "zod";
import { formatNumber } from "../lib/format";
import { wholeNumber } from "../lib/urlState";

export const pageNumber = wholeNumber.pipe(z.number().min(1, "pages start at 1").max(1e6)).default(1);

export const pageWindow = (page: number, size: number) => ({ offset: (page - 1) * size, limit: size });

interface Props {
  page: number;
  size: number;
  /** Rows on this page. */
  shown: number;
  /** Where it is not known, a full page is taken to have a next one. */
  total?: number;
  /** The first page is undefined, so that it needs no parameter. */
  onChange: (page: number | undefined) => void;
}

export function Pager({ page, size, shown, total, onChange }: Props) {
  const before = (page - 1) * size;
  const more = total === undefined ? shown === size : before + shown < total;
  if (page === 1 && !more) return null;
  return (
    <Group justify="flex-end" gap="xs" mt="xs">
      <Text c="dimmed" size="xs">
        {shown ? `${formatNumber(before + 1)} to ${formatNumber(before + shown)}` : "None"}
        {total !== undefined && ` of ${formatNumber(total)}`}
      </Text>
      <Button
        variant="default"
        disabled={page === 1}
        onClick={() => onChange(shown && page > 2 ? page - 1 : undefined)}
      >
        Previous
      </Button>
      <Button variant="default" disabled={!more} onClick={() => onChange(page + 1)}>
        Next
      </Button>
    </Group>
  );
}
