import { type CSSVariablesResolver, createTheme } from "@mantine/core";

const compact = { defaultProps: { size: "xs" } };

export const theme = createTheme({
  primaryColor: "blue",
  primaryShade: 8,
  colors: {
    blue: [
      "#e9f3fb",
      "#d2e6f6",
      "#a9d0ee",
      "#8cc4f0",
      "#6cb4ea",
      "#4499d8",
      "#2883c6",
      "#1572b6",
      "#0b62a4",
      "#08518a",
    ],
    dark: [
      "#dfe3e8",
      "#b9c0c9",
      "#9ea7b3",
      "#8a93a0",
      "#3a414b",
      "#2d333c",
      "#22272e",
      "#191d23",
      "#12151a",
      "#0d0f13",
    ],
  },
  fontFamily: "system-ui, sans-serif",
  fontFamilyMonospace: "ui-monospace, SFMono-Regular, Menlo, Consolas, monospace",
  fontSizes: { xs: "0.8125rem", sm: "0.875rem", md: "0.875rem", lg: "1rem", xl: "1.125rem" },
  headings: {
    fontWeight: "600",
    sizes: { h1: { fontSize: "1.25rem" }, h2: { fontSize: "0.9375rem" }, h3: { fontSize: "0.875rem" } },
  },
  fontWeights: { medium: "500" },
  defaultRadius: "sm",
  cursorType: "pointer",
  respectReducedMotion: true,
  // By name, so that the theme pulls no component into the first script.
  components: {
    Button: compact,
    Checkbox: compact,
    Input: compact,
    InputWrapper: compact,
    MultiSelect: compact,
    NativeSelect: compact,
    NumberInput: compact,
    PasswordInput: compact,
    SegmentedControl: compact,
    Select: compact,
    Switch: compact,
    TagsInput: compact,
    Textarea: compact,
    TextInput: compact,
    Anchor: { defaultProps: { inherit: true, underline: "always" } },
    Modal: { defaultProps: { closeButtonProps: { "aria-label": "Close" } } },
    Table: { defaultProps: { verticalSpacing: 5, fz: "xs", highlightOnHover: true } },
  },
});

const inBothSchemes = {
  "--mantine-color-dimmed": "var(--muted)",
  "--mantine-color-error": "var(--bad)",
  "--mantine-color-blue-light": "var(--info-soft)",
  "--mantine-color-blue-light-hover": "var(--info-soft)",
};

/** With Mantine's own values for these, text falls short of a contrast of 4.5 to 1. */
export const cssVariables: CSSVariablesResolver = () => ({
  variables: {},
  light: { ...inBothSchemes, "--mantine-color-text": "#1b2028", "--mantine-color-placeholder": "#6b7480" },
  dark: { ...inBothSchemes, "--mantine-color-placeholder": "#8f98a5" },
});
