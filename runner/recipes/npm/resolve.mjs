// Applies a request for packages to the manifest, has the project's client lock it, and inspects what is new.
import fs from "node:fs";
import path from "node:path";
import { TREE, fail, find, parse, read, run } from "./client.mjs";
import { likeOriginal, withSections } from "./format.mjs";
import { inspect, latest } from "./inspect.mjs";

const SECTIONS = ["dependencies", "devDependencies", "optionalDependencies"];
const PUBLIC = "https://registry.npmjs.org/";

const request = parse(read("/work/recipe/request.json"));
const root = process.cwd();
const manifestFile = path.join(root, "package.json");
const project = find(root);
const before = new Map([manifestFile, project.lock].map((file) => [file, read(file)]));

const inBase = await baseline(find(path.join("/work/base", path.relative(TREE, root))));
const inHead = locked(project);
const sections = await requested(parse(before.get(manifestFile)));
fs.writeFileSync(manifestFile, withSections(before.get(manifestFile), sections));
const after = new Map([[manifestFile, read(manifestFile)]]);
await lock(project);

const added = [];
const pending = [...locked(project)].filter(([id]) => !inBase.has(id));
const inspectNext = async () => {
  for (let next; (next = pending.pop()); ) {
    const [id, entry] = next;
    const { bundled, objection } = await inspect(entry);
    // What the head has already was either inspected before, or granted by a reviewer.
    if (objection && !inHead.has(id)) fail(`${id} ${objection}`);
    const direct = Object.values(sections).some((section) => Object.hasOwn(section ?? {}, entry.name));
    added.push({ name: entry.name, version: entry.version, direct }, ...bundled);
  }
};
await Promise.all(Array.from({ length: 8 }, inspectNext));
added.sort((one, other) => `${one.name} ${one.version}`.localeCompare(`${other.name} ${other.version}`, "en"));

const lockText = project.pnpm ? read(project.lock) : withoutMirror(read(project.lock), before.get(project.lock));
after.set(project.lock, likeOriginal(lockText, before.get(project.lock) ?? before.get(manifestFile)));
const changed = [...after].filter(([file, text]) => text !== before.get(file));
const files = Object.fromEntries(changed.map(([file, text]) => [path.relative(TREE, file), text]));
fs.mkdirSync("/work/output");
fs.writeFileSync("/work/output/resolved.json", JSON.stringify({ files, added }));
process.exit();

function lock(project) {
  return run(project, [project.pnpm ? "--lockfile-only" : "--package-lock-only"]);
}

/** A base without a lock file has what its manifest resolves to today. So does npm's oldest format, once converted. */
async function baseline(base) {
  if (locked(base).size === 0) await run(base, base.pnpm ? ["--lockfile-only"] : ["--package-lock-only", "--lockfile-version=3"]);
  return locked(base);
}

/** The manifest's lists of packages, with the request applied. A package stays in the list that has it. */
async function requested(manifest) {
  const sections = Object.fromEntries(SECTIONS.map((name) => [name, manifest[name] && { ...manifest[name] }]));
  for (const name of request.remove) SECTIONS.forEach((section) => delete sections[section]?.[name]);
  for (const [name, range] of Object.entries(request.add)) {
    const usual = name.startsWith("@types/") ? "devDependencies" : "dependencies";
    const section = SECTIONS.find((section) => Object.hasOwn(manifest[section] ?? {}, name)) ?? usual;
    const isTag = /^(\*?|[a-uw-z][\w.-]*)$/i.test(range.trim());
    const entries = Object.entries(sections[section] ?? {});
    const at = entries.findIndex(([other]) => other >= name);
    // A name that comes twice keeps its first place.
    entries.splice(Object.hasOwn(sections[section] ?? {}, name) || at < 0 ? entries.length : at, 0, [name]);
    sections[section] = { ...Object.fromEntries(entries), [name]: isTag ? `^${await latest(name, range)}` : range };
  }
  return sections;
}

/** A lock file's packages by `name@version`, under their real names whatever their aliases. */
function locked({ lock, pnpm }) {
  const text = read(lock);
  const entries = text === undefined ? [] : pnpm ? pnpmEntries(text) : npmEntries(text);
  return new Map(entries.map((entry) => [`${entry.name}@${entry.version}`, entry]));
}

function npmEntries(text) {
  return Object.entries(parse(text).packages ?? {})
    .filter(([place, entry]) => place.includes("node_modules/") && !entry.link && (entry.integrity || !entry.inBundle))
    .map(([place, entry]) => ({ name: place.split("node_modules/").at(-1), ...entry }));
}

function pnpmEntries(text) {
  const entry = /^ {2}'?\/?(@?[^@\s]+)@([^\s(']+)\S*:\r?\n {4}resolution: \{(.*)\}/gm;
  const found = [...text.matchAll(entry)];
  // An entry that is not read would not be inspected.
  if (found.length !== text.split("\n    resolution:").length - 1) fail("lock the project with pnpm 9 or newer first");
  return found.map(([, name, version, resolution]) => ({
    name,
    version,
    integrity: /integrity: ([^,\s]+)/.exec(resolution)?.[1],
    resolved: /(?:tarball|repo|directory): ([^,\s]+)/.exec(resolution)?.[1],
  }));
}

/** An entry keeps the address that it had. A new one gets none but the public registry's, which npm reads as "yours". */
function withoutMirror(text, original = "{}") {
  const [lock, old] = [parse(text), parse(original)];
  if (!lock.packages) fail("the lock file has npm 6's format; run `npm install` with a newer npm, and commit it");
  const addressed = Object.values(old.packages ?? {}).filter((entry) => entry.resolved && entry.integrity);
  const known = new Map(addressed.map((entry) => [entry.integrity, entry.resolved]));
  const address = function (key, value) {
    if (key !== "resolved" || !/^https?:/.test(value) || original.includes(`"${value}"`)) return value;
    return known.get(this.integrity) ?? (known.size > 0 && value.startsWith(PUBLIC) ? value : undefined);
  };
  return JSON.stringify(lock, address, /^[ \t]+/m.exec(text)?.[0] ?? 2);
}
