// Installs an npm or pnpm project's packages from its manifests alone, through the egress proxy.
import fs from "node:fs";
import path from "node:path";
import { TREE, find, parse, read, run } from "./client.mjs";

const PROGRESS = 3;
const LOCKS = ["npm-shrinkwrap.json", "package-lock.json"];
const REGISTRY_TARBALL = /^https?:\/\/.*?\/((?:@[^/]+\/)?[^/]+\/-\/.+)$/;

const manifests = prepare(TREE);
const project = find(process.cwd());
if (project.pnpm) {
  const lock = read(project.lock);
  // Without an address, pnpm asks the operator's registry and not the mirror of the lock file's writer.
  if (lock) fs.writeFileSync(project.lock, lock.replace(/, tarball: https?:[^\s}]*\/-\/[^\s}]*/g, ""));
  await run(project, []);
} else {
  const folders = [project.top, ...linkedFromOutside(project.top)];
  const total = folders.reduce((sum, folder) => sum + lockedPackages(folder), 0);
  if (total > 0) fs.writeSync(PROGRESS, `${total}\n`);
  for (const top of folders) await run({ top }, ["--no-save"]);
}

/** Rewrites each manifest and lock file below `folder`, and returns them by path. */
function prepare(folder, found = new Map()) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) prepare(file, found);
    if (!entry.isFile() || !file.endsWith(".json")) continue;
    try {
      const content = parse(fs.readFileSync(file, "utf8"), withoutMirror);
      fs.writeFileSync(file, JSON.stringify(content));
      found.set(file, content);
    } catch {
      // It may be a test's fixture. If npm needs the file, npm says what is wrong with it.
    }
  }
  return found;
}

/** A lock file names its writer's mirror, whose path prefix means nothing to the operator's. */
function withoutMirror(key, value) {
  const isUrl = key === "resolved" && typeof value === "string";
  return isUrl ? value.replace(REGISTRY_TARBALL, "https://registry.npmjs.org/$1") : value;
}

/** npm links a `file:` package that lies outside the project, but leaves its dependencies out. */
function linkedFromOutside(top) {
  const reached = new Set([top, process.cwd()]);
  const manifest = (folder) => manifests.get(path.join(folder, "package.json"));
  for (const folder of reached) {
    const { dependencies, devDependencies } = manifest(folder) ?? {};
    for (const specifier of Object.values({ ...dependencies, ...devDependencies })) {
      const local = /^(?:file:|(?=\.\.?\/))(.+)/.exec(specifier);
      if (local) reached.add(path.resolve(folder, local[1]));
    }
  }
  return [...reached].filter((folder) => !`${folder}/`.startsWith(`${top}/`) && manifest(folder)?.dependencies);
}

function lockedPackages(folder) {
  const lock = LOCKS.map((name) => manifests.get(path.join(folder, name))).find(Boolean);
  const allows = (list, value) => !list || list.includes(value);
  const wanted = Object.values(lock?.packages ?? {}).filter(
    ({ integrity, os, cpu, libc }) =>
      integrity && allows(os, process.platform) && allows(cpu, process.arch) && allows(libc, "glibc"),
  );
  return new Set(wanted.map(({ integrity }) => integrity)).size;
}
