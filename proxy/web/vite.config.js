import { defineConfig } from "vite";

export default defineConfig({
  build: {
    modulePreload: false,
    // Libraries say "use client" for servers that render React, which this app has none of.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
