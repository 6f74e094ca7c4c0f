import { formatNumber, plural } from "../../lib/format";
import { Disclosure } from "../../ui/Disclosure";
import { Notice } from "../../ui/Notice";
import type { Tone } from "../../ui/Tag";
import type { Report } from "./upload";

const IN_SIGHT = 5;
const AT_MOST = 1000;

function Notes({ notes, tone, title }: { notes: Report["refused"]; tone: Tone; title: string }) {
  if (!notes?.length) return null;
  const items = (from: number, to: number) => (
    <ul>
      {notes.slice(from, to).map(({ file, reason }) => (
        <li key={`${file} ${reason}`}>
          <b>{file}</b>: {reason}
        </li>
      ))}
    </ul>
  );
  // What needs no action is folded away whole.
  const inSight = tone === "muted" ? 0 : IN_SIGHT;
  return (
    <Notice tone={tone} title={title} fz="xs">
      {inSight > 0 && items(0, inSight)}
      {notes.length > inSight && (
        <Disclosure summary={inSight ? `${formatNumber(notes.length - inSight)} more` : "Which, and why"}>
          {items(inSight, AT_MOST)}
          {notes.length > AT_MOST && `Only the first ${formatNumber(AT_MOST)} are listed.`}
        </Disclosure>
      )}
    </Notice>
  );
}

export function FileNotes({ report: { refused = [], warnings = [], skipped = [] } }: { report: Report }) {
  return (
    <>
      <Notes notes={refused} tone="bad" title={`${plural(refused.length, "file")} refused`} />
      <Notes notes={warnings} tone="warn" title={plural(warnings.length, "warning")} />
      <Notes notes={skipped} tone="muted" title={`${plural(skipped.length, "file")} skipped`} />
    </>
  );
}
