import { expect, test } from "vitest";
import { merged, topFolders } from "./files";
import { lines } from "./upload";

const chosen = (path: string, text = "") => ({ path, file: new File([text], path, { lastModified: 1 }) });

test("lines are whole however the answer is cut, even within a character", async () => {
  const bytes = new TextEncoder().encode('{"done":1}\n{"file":"µ.json"}\nunfinished');
  const stream = new ReadableStream<Uint8Array>({
    start(controller) {
      for (const byte of bytes) controller.enqueue(Uint8Array.of(byte));
      controller.close();
    },
  });
  const read = [];
  for await (const line of lines(stream)) read.push(line);
  expect(read).toEqual(['{"done":1}', '{"file":"µ.json"}']);
});

test("a file chosen twice is sent once, but another of its name is kept", () => {
  const files = merged([chosen("fio.json", "a")], [chosen("fio.json", "a"), chosen("fio.json", "bb")]);
  expect(files.map(({ file }) => file.size)).toEqual([1, 2]);
});

test("only folders are roots", () => {
  expect(topFolders([chosen("results/a/1.json"), chosen("results/2.json"), chosen("3.json")])).toEqual([
    "results",
  ]);
});
