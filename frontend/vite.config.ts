import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

// `npm run dev` works against an `iolab up` on its default port.
const server = "http://127.0.0.1:8000";

export default defineConfig({
  plugins: [react()],
  build: {
    outDir: "../backend/iolab/static",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    manifest: "manifest.json",
  },
  server: { proxy: { "^/(api|healthz|sign-in)": { target: server, changeOrigin: false } } },
});
