import { Button } from "@mantine/core";
import { useEffect } from "react";
import "./print.css";

const SCHEME = "data-mantine-color-scheme";

/** While it is on the page, that page prints without its controls, and in the light theme. */
export function PrintButton() {
  useEffect(() => {
    const root = document.documentElement;
    const listening = new AbortController();
    let scheme: string | null = null;
    const lighten = () => {
      scheme ??= root.getAttribute(SCHEME);
      root.setAttribute(SCHEME, "light");
    };
    const restore = () => {
      if (scheme) root.setAttribute(SCHEME, scheme);
      scheme = null;
    };
    window.addEventListener("beforeprint", lighten, listening);
    window.addEventListener("afterprint", restore, listening);
    return () => listening.abort();
  }, []);
  return (
    <Button variant="default" onClick={() => window.print()}>
      Print
    </Button>
  );
}
