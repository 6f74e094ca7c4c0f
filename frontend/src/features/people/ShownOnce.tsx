import { CodeBlock } from "../../ui/CodeBlock";
import { Notice } from "../../ui/Notice";

export function ShownOnce({ title, label, secret }: { title: string; label: string; secret: string }) {
  return (
    <Notice tone="good" role="status" title={title} mb="xs">
      <CodeBlock label={label}>{secret}</CodeBlock>
    </Notice>
  );
}
