/** A result set as one HTML file with no script and nothing to fetch. Text only ever enters as text nodes. */
import { figurePicture } from "../../charts/export/picture";
import { download } from "../../charts/export/save";
import type { Figure } from "../../charts/figure";
import { numbersOf } from "../../charts/numbers";
import { formatTime, plural } from "../../lib/format";
import { changesSince, type ResultSet } from "./resultSet";

const STYLE = `
body { font: 14px/1.5 system-ui, sans-serif; max-width: 1400px; margin: 24px auto; padding: 0 12px; }
h1 { font-size: 20px; } h2 { font-size: 15px; } td { white-space: pre-line; } p { white-space: pre-wrap; overflow-wrap: anywhere; }
section { margin: 20px 0; overflow-x: auto; } section > svg { max-width: 100%; height: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 10px; border-bottom: 1px solid #8884; text-align: left; }`;

function make(name: string, ...children: (Node | string)[]): HTMLElement {
  const element = document.createElement(name);
  element.append(...children);
  return element;
}

function numbers(figure: Figure): HTMLElement {
  const { titles, rows } = numbersOf(figure);
  const head = make("thead", make("tr", ...titles.map((title) => make("th", title))));
  const body = rows.map(({ texts }) => make("tr", ...titles.map((title) => make("td", texts[title] ?? ""))));
  return make("details", make("summary", "Numbers"), make("table", head, make("tbody", ...body)));
}

/** A table on screen, as its text alone. */
function plainTable(table: HTMLTableElement): HTMLElement {
  const text = (cell: HTMLElement) =>
    [...cell.childNodes].map((node) => `${node.nodeName === "DIV" ? "\n" : ""}${node.textContent}`).join("");
  const body = [...(table.tBodies[0]?.rows ?? [])];
  const hasText = (_: unknown, column: number) => body.some((row) => row.cells[column]?.textContent);
  const rows = [...table.rows].map((row) =>
    make("tr", ...[...row.cells].filter(hasText).map((cell) => make(cell.localName, text(cell)))),
  );
  return make("section", make("h2", table.ariaLabel ?? ""), make("table", ...rows));
}

/** Says so if the page's verdict filter hides cases. */
function casesLeftOut({ comparison }: ResultSet, drawn: HTMLElement[]) {
  const tables = drawn.flatMap((part) => [...part.querySelectorAll("table")]);
  const shown = tables.find((table) => table.ariaLabel === "Cases")?.tBodies[0]?.rows.length ?? 0;
  const hidden = (comparison?.rows.length ?? 0) - shown;
  return hidden > 0 && `This copy lacks ${plural(hidden, "row")} of cases that a verdict filter hid.`;
}

/** `drawn` are the set's figures, or the parts of its comparison, as they are on screen. */
export function saveOfflineCopy(set: ResultSet, drawn: HTMLElement[]) {
  const page = document.implementation.createHTMLDocument(set.title);
  page.documentElement.lang = "en";
  const colours = `html { color-scheme: ${getComputedStyle(document.documentElement).colorScheme}; }`;
  page.head.append(make("style", colours + STYLE));
  page.head.insertAdjacentHTML(
    "afterbegin",
    `<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`,
  );
  const paragraphs = [
    `${plural(set.run_count, "run")}, frozen by iolab ${formatTime(set.created_at)} as result set ${set.id}.`,
    set.synthetic && "Synthetic data: made up, not measured.",
    changesSince(set),
    !set.figures.some((figure) => figure.summary === set.summary) && set.summary,
    ...(set.comparison ? [...set.comparison.advice, ...set.comparison.caveats] : []),
    casesLeftOut(set, drawn),
    set.notes,
  ];
  page.body.append(
    make("h1", set.title),
    ...paragraphs.flatMap((text) => (text ? [make("p", text)] : [])),
    ...(set.comparison ? drawn : []).flatMap((part) => [...part.querySelectorAll("table")].map(plainTable)),
    ...set.figures.map((figure, index) =>
      make("section", figurePicture(drawn[index] as HTMLElement, figure.title), numbers(figure)),
    ),
  );
  download(
    new Blob([`<!doctype html>\n${page.documentElement.outerHTML}`], { type: "text/html" }),
    set.title,
    "html",
  );
}
