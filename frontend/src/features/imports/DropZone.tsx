import { Button, Group, Text } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { type ChangeEvent, type ReactNode, useRef, useState } from "react";
import { Failure } from "../../ui/states";
import { type ChosenFile, fromDrop, fromInput } from "./files";
import classes from "./imports.module.css";

/** Files may be dropped anywhere on the page: a near miss would otherwise open the file in its place. */
export function DropZone({
  onFiles,
  children,
}: {
  onFiles: (files: ChosenFile[]) => void;
  children: ReactNode;
}) {
  const [hovered, setHovered] = useState(false);
  const [error, setError] = useState<Error | null>(null);
  const fileInput = useRef<HTMLInputElement>(null);
  const folderInput = useRef<HTMLInputElement>(null);

  const take = (files: ChosenFile[]) => {
    setError(files.length ? null : new Error("There are no files in what was chosen."));
    if (files.length) onFiles(files);
  };
  const takeChosen = ({ currentTarget: input }: ChangeEvent<HTMLInputElement>) => {
    take(fromInput(input.files ?? []));
    input.value = "";
  };
  useWindowEvent("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setHovered(true);
  });
  useWindowEvent("dragleave", () => setHovered(false));
  useWindowEvent("drop", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setHovered(false);
    fromDrop(event.dataTransfer).then(take, setError);
  });

  return (
    <div className={classes.dropZone} data-hovered={hovered || undefined}>
      <Text component="div">{children}</Text>
      <Group gap="xs" justify="center">
        <Button variant="default" onClick={() => fileInput.current?.click()}>
          Choose files
        </Button>
        <Button variant="default" onClick={() => folderInput.current?.click()}>
          Choose a folder
        </Button>
      </Group>
      <Failure error={error} />
      <input ref={fileInput} type="file" multiple hidden onChange={takeChosen} />
      <input ref={folderInput} type="file" {...{ webkitdirectory: "" }} hidden onChange={takeChosen} />
    </div>
  );
}
