// Runs a project's own Vite as a dev server. Each line of the input lists the files that a snapshot has changed.
import { createRequire } from "node:module";
import path from "node:path";
import readline from "node:readline";
import { pathToFileURL } from "node:url";

const home = path.dirname(createRequire(`${process.cwd()}/`).resolve("vite/package.json"));
const vite = await import(pathToFileURL(path.join(home, "dist/node/index.js")));

// A project's own ports, certificates and proxies are for its developers' machines, and reach nothing from here.
const behindGateway = {
  name: "anteroom:dev",
  enforce: "post",
  config: {
    order: "post",
    handler(config) {
      const { fs, headers, warmup } = config.server ?? {};
      config.base = process.env.PATH_BASE;
      config.server = {
        fs,
        headers,
        warmup,
        host: "127.0.0.1",
        port: Number(process.env.PORT),
        strictPort: true,
        // The gateway has checked the host, and nothing else can connect.
        allowedHosts: true,
        watch: { ignored: [() => true] },
      };
    },
  },
};

const server = await vite.createServer({ clearScreen: false, plugins: [behindGateway] });
await server.listen();

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { removed, added, changed } = JSON.parse(line);
  for (const [event, files] of Object.entries({ unlink: removed, add: added, change: changed })) {
    for (const file of files) {
      server.watcher.emit(event, file);
      server.watcher.emit("all", event, file);
    }
  }
}
