import { Button } from "@mantine/core";
import { type ErrorComponentProps, Link, useLocation } from "@tanstack/react-router";
import { BadLinkError } from "../lib/url";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty } from "../ui/states";

export function PageError({ error }: ErrorComponentProps) {
  const { pathname, searchStr } = useLocation();
  const badLink = error instanceof BadLinkError;
  return (
    <Page title={badLink ? "This link is not valid" : "This page failed"}>
      <Notice tone="bad" role="alert">
        {error instanceof Error ? error.message : String(error)}
      </Notice>
      <div>
        {badLink ? (
          <Button component="a" href={searchStr ? pathname : "/"} variant="default">
            {searchStr ? "Open the page without its parameters" : "Go to the overview"}
          </Button>
        ) : (
          <Button variant="default" onClick={() => window.location.reload()}>
            Reload
          </Button>
        )}
      </div>
    </Page>
  );
}

export function NotFound() {
  const { pathname } = useLocation();
  return (
    <Page title="No such page">
      <Empty title={`There is nothing at ${pathname}`}>
        Check the link, or go to the <Link to="/">overview</Link>.
      </Empty>
    </Page>
  );
}
