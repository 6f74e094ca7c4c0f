import type { Figure } from "../figure";
import { figureCsv } from "./csv";
import { figurePicture, pngOf, svgText } from "./picture";

export function download(content: Blob, title: string, extension: string) {
  const name =
    title
      .toLowerCase()
      .match(/[\p{L}\p{N}_]+/gu)
      ?.join("-")
      .slice(0, 80) ?? "iolab";
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(content),
    download: `${name}.${extension}`,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function saveFigure(figure: Figure, root: HTMLElement, format: "svg" | "png" | "csv") {
  const picture = () => figurePicture(root, figure.title);
  const makers = {
    svg: () => new Blob([svgText(picture())], { type: "image/svg+xml" }),
    png: () => pngOf(picture()),
    // Without the byte order mark, Excel misreads UTF-8.
    csv: () => new Blob(["\ufeff", figureCsv(figure)], { type: "text/csv" }),
  };
  download(await makers[format](), figure.title, format);
}
