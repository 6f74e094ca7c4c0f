import { Button } from "@mantine/core";
import { lazy, Suspense, useState } from "react";
import type { Schemas } from "../api/client";
import { useCanOperate } from "../features/session/session";

const ShareDialog = lazy(() => import("./ShareDialog"));

export type Shared = Pick<Schemas["ResultSetCreate"], "filters" | "view" | "charts" | "compare" | "title">;

export function ShareButton(shared: Shared) {
  const [open, setOpen] = useState(false);
  if (!useCanOperate()) return null;
  return (
    <>
      <Button onClick={() => setOpen(true)}>Share</Button>
      <Suspense>{open && <ShareDialog shared={shared} onClose={() => setOpen(false)} />}</Suspense>
    </>
  );
}
