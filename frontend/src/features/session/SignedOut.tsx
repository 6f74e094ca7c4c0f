import { Box, Button, Group, Stack, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { CodeBlock } from "../../ui/CodeBlock";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";

export default function SignedOut() {
  const linkWasUsed = useSearch({ strict: false }).link === "used";
  const navigate = useNavigate();
  const [token, setToken] = useState("");
  const signIn = useMutation({
    mutationFn: async () => {
      await unwrap(api.POST("/api/v1/session", { body: { token } }));
      if (linkWasUsed) await navigate({ to: "/", replace: true });
    },
  });
  return (
    <Box maw={480} mx="auto" mt="8vh">
      <Page title="Sign in">
        {linkWasUsed && <Notice tone="warn">That link has been used or has expired: each works once.</Notice>}
        <Section title="With a link">
          <Stack gap="xs">
            <Text>Run this on the server, and open the link that it prints.</Text>
            <CodeBlock label="command">iolab sign-in</CodeBlock>
          </Stack>
        </Section>
        <Section title="With a token">
          <form
            onSubmit={(event) => {
              event.preventDefault();
              signIn.mutate();
            }}
          >
            <TextInput
              type="password"
              label="API token"
              description={
                <>
                  The admin’s is in the file <code>admin-token</code> in the data directory.
                </>
              }
              autoComplete="current-password"
              required
              withAsterisk={false}
              value={token}
              onChange={(event) => setToken(event.currentTarget.value)}
              error={signIn.error?.message}
            />
            <Group mt="sm">
              <Button type="submit" loading={signIn.isPending}>
                Sign in
              </Button>
            </Group>
          </form>
        </Section>
      </Page>
    </Box>
  );
}
