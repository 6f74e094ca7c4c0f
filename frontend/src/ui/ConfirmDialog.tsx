import { Button, Group, Modal, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { Failure } from "./states";

interface Props {
  title: string;
  /** The verb on the button. */
  action: string;
  destructive?: boolean;
  disabled?: boolean;
  mutation: { mutateAsync: () => Promise<unknown>; isPending: boolean; error: Error | null };
  onClose: () => void;
  children: ReactNode;
}

/** Asks before a change, closes once it is made, and stays open with the reason if it is refused. */
export function ConfirmDialog({ title, action, destructive, disabled, mutation, onClose, children }: Props) {
  return (
    <Modal opened title={<b>{title}</b>} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          // A refusal is shown from `mutation.error`.
          mutation.mutateAsync().then(onClose, () => {});
        }}
      >
        <Stack gap="sm">
          {children}
          <Failure error={mutation.error} />
          <Group justify="flex-end" gap="xs">
            <Button variant="default" onClick={onClose}>
              Go back
            </Button>
            <Button
              type="submit"
              color={destructive ? "#b02a14" : undefined}
              disabled={disabled}
              loading={mutation.isPending}
            >
              {action}
            </Button>
          </Group>
        </Stack>
      </form>
    </Modal>
  );
}
