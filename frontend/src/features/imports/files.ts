export interface ChosenFile {
  /** Relative to what was dropped, as in `results/h1/a.json`. */
  path: string;
  file: File;
}

export function fromInput(files: Iterable<File>): ChosenFile[] {
  return [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

async function walk(entry: FileSystemEntry): Promise<ChosenFile[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) =>
      (entry as FileSystemFileEntry).file(resolve, reject),
    );
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const children: FileSystemEntry[] = [];
  // A folder is read a hundred entries at a time.
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (!batch.length) return (await Promise.all(children.map(walk))).flat();
    children.push(...batch);
  }
}

export async function fromDrop(dropped: DataTransfer): Promise<ChosenFile[]> {
  // The items are gone once the event has been handled, so all are asked for before anything is awaited.
  const found = [...dropped.items].map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? walk(entry) : fromInput([item.getAsFile()].filter((file) => file !== null));
  });
  return (await Promise.all(found)).flat();
}

/** Two files of one name, such as `fio.json` from two folders, are both kept: the server tells duplicates by content. */
export function merged(earlier: ChosenFile[], added: ChosenFile[]): ChosenFile[] {
  const identity = ({ path, file }: ChosenFile) => JSON.stringify([path, file.size, file.lastModified]);
  return [...new Map([...earlier, ...added].map((chosen) => [identity(chosen), chosen])).values()];
}

export function topFolders(files: ChosenFile[]): string[] {
  return [...new Set(files.flatMap(({ path }) => (path.includes("/") ? path.split("/", 1) : [])))];
}
