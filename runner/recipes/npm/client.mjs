// Runs the package client that a project uses, with no script and no way out but the egress proxy.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";

export const TREE = "/work/tree";
export const REGISTRY = process.env.ANTEROOM_REGISTRY;
const PNPM = "/tmp/pnpm";
const IDLE_SHELL = "/tmp/idle-shell";
// The newest that runs on every supported Node.js, by the lock file's format.
const PNPM_FOR_LOCK = { 5: "7", 6: "8", 9: "10" };
const COMMON = ["--ignore-scripts", "--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=2000"];
const NPM_OPTIONS = [
  `--registry=${REGISTRY}`,
  "--replace-registry-host=always",
  // The project's .npmrc is hidden, and often what lets its peer conflicts pass.
  "--force",
  "--include=dev",
  "--no-audit",
  "--no-fund",
  "--no-update-notifier",
  "--loglevel=error",
];
const PNPM_OPTIONS = [
  "--ignore-pnpmfile",
  "--no-frozen-lockfile",
  "--reporter=append-only",
  // Beside the tree, so that a package's files are linked and take room once.
  "--store-dir=/work/store",
  // pnpm's shell shims need programs that a sandbox lacks.
  "--config.prefer-symlinked-executables=true",
  "--config.manage-package-manager-versions=false",
  "--config.package-manager-strict=false",
  "--config.strict-peer-dependencies=false",
  "--config.update-notifier=false",
];

export const parse = (text, reviver) => JSON.parse(text.replace(/^\uFEFF/, ""), reviver);
export const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : undefined);

export function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** The top of a project's workspace, its lock file (which may not exist yet) and the pnpm that it needs, if any. */
export function find(root) {
  const has = (folder, name) => fs.existsSync(path.join(folder, name));
  if (!has(root, "package.json")) fail("the project's root has no package.json; correct the root, or `recipe`");
  for (let top = root; top !== "/work" && !has(top, "package-lock.json"); top = path.dirname(top)) {
    if (!has(top, "pnpm-lock.yaml") && !has(top, "pnpm-workspace.yaml")) continue;
    const lock = path.join(top, "pnpm-lock.yaml");
    const pinned = /"packageManager"\s*:\s*"pnpm@((?:[7-9]|10)\.\d+\.\d+)/.exec(read(path.join(top, "package.json")));
    const format = /^lockfileVersion: '?(\d+)/m.exec(read(lock));
    return { top, lock, pnpm: pinned?.[1] ?? PNPM_FOR_LOCK[format?.[1]] ?? PNPM_FOR_LOCK[9] };
  }
  const top = spawnSync("npm", ["prefix"], { cwd: root, encoding: "utf8" }).stdout?.trim() || root;
  return { top, lock: path.join(top, has(top, "npm-shrinkwrap.json") ? "npm-shrinkwrap.json" : "package-lock.json") };
}

/** The client's `install`. pnpm comes from the registry, so that neither the host nor an image needs it. */
export async function run({ top, pnpm }, options) {
  if (!pnpm) return execute(top, "npm", "install", ...COMMON, ...NPM_OPTIONS, ...options);
  if (!fs.existsSync(PNPM)) await run({ top: "/tmp" }, [`--prefix=${PNPM}`, `pnpm@${pnpm}`]);
  const relay = http.createServer(withOwnLinks).listen(0, "127.0.0.1");
  await once(relay, "listening");
  const registry = `--registry=http://127.0.0.1:${relay.address().port}/`;
  await execute(top, `${PNPM}/node_modules/.bin/pnpm`, "install", registry, ...COMMON, ...PNPM_OPTIONS, ...options);
  relay.close();
}

async function execute(cwd, program, ...options) {
  // npm before version 11 runs a linked folder's `prepare` in spite of --ignore-scripts, also one inside a package.
  fs.writeFileSync(IDLE_SHELL, "#!/bin/sh\n", { mode: 0o755 });
  const env = { ...process.env, npm_config_script_shell: IDLE_SHELL };
  const [status] = await once(spawn(program, options, { cwd, env, stdio: "inherit" }), "exit");
  if (status !== 0) process.exit(status ?? 1);
}

/** pnpm fetches each tarball from the host that the registry names for it, and writes that host in the lock file. */
async function withOwnLinks(request, response) {
  const answer = await fetch(REGISTRY + request.url.slice(1), { headers: { accept: request.headers.accept ?? "*/*" } });
  response.statusCode = answer.status;
  if (!answer.ok || request.url.endsWith(".tgz")) return response.end(Buffer.from(await answer.arrayBuffer()));
  const listing = await answer.json();
  for (const [version, { dist }] of Object.entries(listing.versions ?? {})) {
    dist.tarball = `http://${request.headers.host}/${tarballPath(listing.name, version)}`;
  }
  response.end(JSON.stringify(listing));
}

const tarballPath = (name, version) => `${name}/-/${path.basename(name)}-${version}.tgz`;
