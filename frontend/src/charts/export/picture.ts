/** A figure as one SVG, laid out as it is on screen. Text only ever enters as text nodes. */

const SVG = "http://www.w3.org/2000/svg";
// XML has no way to write these, not even escaped.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is being looked for.
const UNWRITABLE = /[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g;

function make(name: string, attributes: Record<string, string | number>, text?: string): SVGElement {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  if (text) element.textContent = text;
  return element;
}

/** The lines into which the browser has wrapped a text node. */
function linesOf(node: Text): { text: string; box: DOMRect }[] {
  const lines: { text: string; box: DOMRect }[] = [];
  const range = document.createRange();
  let offset = 0;
  for (const letter of node.data) {
    range.setStart(node, offset);
    offset += letter.length;
    range.setEnd(node, offset);
    const box = [...range.getClientRects()].at(-1);
    const last = lines.at(-1);
    if (last && (!box || Math.abs(last.box.top - box.top) < 2)) {
      last.text += letter;
      last.box.width = (box?.right ?? last.box.right) - last.box.left;
    } else if (box && letter.trim()) lines.push({ text: letter, box: DOMRect.fromRect(box) });
  }
  return lines;
}

/** Other programs know neither `color(srgb ...)` nor `color-mix`. */
function plainColour(colour: string): string {
  const parts = /^color\(srgb ([\d.]+) ([\d.]+) ([\d.]+)\)$/.exec(colour);
  return parts ? `rgb(${parts.slice(1).map((part) => Math.round(Number(part) * 255))})` : colour;
}

export function figurePicture(root: HTMLElement, title: string): SVGElement {
  // What is left out must leave no hole, and what is scrolled must start at its beginning.
  root.toggleAttribute("data-exporting", true);
  for (const scrolled of root.querySelectorAll("[tabindex]")) scrolled.scrollLeft = 0;
  const frame = root.getBoundingClientRect();
  const parts: SVGElement[] = [];
  let width = frame.width;
  const place = (box: DOMRect) => {
    width = Math.max(width, box.right - frame.left + 8);
    return { x: box.left - frame.left, y: box.top - frame.top };
  };
  const visit = (element: Element) => {
    if (element.hasAttribute("data-no-export")) return;
    const { color, backgroundColor, fontSize, fontWeight, fontStyle } = getComputedStyle(element);
    const box = element.getBoundingClientRect();
    if (element instanceof SVGSVGElement) {
      const plot = make("svg", {
        ...place(box),
        width: box.width,
        height: box.height,
        color,
        overflow: "visible",
      });
      plot.append(...element.cloneNode(true).childNodes);
      parts.push(plot);
      return;
    }
    if (element !== root && backgroundColor !== "rgba(0, 0, 0, 0)")
      parts.push(
        make("rect", {
          ...place(box),
          width: box.width,
          height: box.height,
          fill: plainColour(backgroundColor),
        }),
      );
    const font = { fill: color, "font-size": fontSize, "font-weight": fontWeight, "font-style": fontStyle };
    for (const child of element.childNodes) {
      if (child instanceof Element) visit(child);
      if (!(child instanceof Text)) continue;
      for (const { text, box } of linesOf(child)) {
        const { x, y } = place(box);
        parts.push(make("text", { x, y: y + box.height * 0.8, ...font }, text.trimEnd()));
      }
    }
  };
  visit(root);
  root.removeAttribute("data-exporting");

  const size = { width: Math.ceil(width), height: Math.ceil(frame.height) };
  const { fontFamily, backgroundColor } = getComputedStyle(root);
  const picture = make("svg", {
    ...size,
    viewBox: `0 0 ${size.width} ${size.height}`,
    "font-family": fontFamily,
    role: "img",
  });
  picture.append(make("title", {}, title), make("rect", { ...size, fill: backgroundColor }), ...parts);
  return picture;
}

export function svgText(picture: SVGElement): string {
  return new XMLSerializer().serializeToString(picture).replace(UNWRITABLE, " ");
}

export async function pngOf(picture: SVGElement): Promise<Blob> {
  const image = new Image();
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svgText(picture))}`;
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * 2, image.height * 2);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/png" });
}
