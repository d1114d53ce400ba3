// Builds a project with its own Vite and its own config. The end of the input is the signal to go,
// and a warm build finds its path base there.
//
// Until then it warms Vite on a throwaway app. Warming on the project would be no faster, and would leave
// the base's config, and whatever that imports or reads, in caches that the job's changes cannot reach.
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters } from "node:util";

const OUTPUT = "/work/output";
const READY = 3;
const WARM_ROUNDS = 3;
// Known to read nothing of a project when imported.
const WARM_PLUGINS = ["@vitejs/plugin-react", "@vitejs/plugin-react-swc", "@vitejs/plugin-vue"];
const UNRESOLVED = /resolve(?: import)? ["']?([^"'\s]+)["']? (?:from|in) ["']?([^"'\n]+)/;
const UNEXPORTED = /["']([\w$]+)["'] is not exported by/;
const PROJECT_FRAME = /(\/work\/tree\/(?!(?:[^:\n]*\/)?node_modules\/)[^:\n]+):(\d+)/;

// Both streams share a pipe. Buffered, they would change order, and lose their end at exit.
for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);

let going = false;
let base = process.env.PATH_BASE ?? "";
process.stdin.on("data", (text) => (base += text));
const go = new Promise((resolve) => process.stdin.on("end", resolve)).then(() => (going = true));

// This also catches what a plugin throws outside the build's own promise.
process.on("uncaughtException", (failure) => {
  console.error(failure?.message ?? failure);
  if (failure?.frame) console.error(failure.frame);
  for (const error of failure?.errors?.length ? failure.errors : [failure]) console.error(describe(error));
  process.exit(1);
});

const home = installed("vite");
if (!home) throw new Error("Vite is not installed; add it to devDependencies in package.json");
const vite = await import(pathToFileURL(path.join(home, "dist/node/index.js")));
await warm(vite, path.dirname(home));
if (!going) fs.writeSync(READY, "\n");
await go;
process.env.PATH_BASE = base;
await build(vite);
// A plugin may leave a timer running.
process.exit();

function installed(name, folder = process.cwd()) {
  const home = path.join(folder, "node_modules", name);
  if (fs.existsSync(home)) return home;
  return folder === "/" ? undefined : installed(name, path.dirname(folder));
}

async function warm(vite, modules) {
  const variables = { ...process.env };
  const root = fs.mkdtempSync("/tmp/warm-");
  const plugins = WARM_PLUGINS.filter((name) => installed(name) === path.join(modules, name));
  const files = {
    "index.html": '<script type="module" src="/main.tsx"></script>',
    "main.tsx": 'import "./main.css"; const size: number = 1; console.log(<p>{size}</p>);',
    "main.css": "p { color: red }",
    "vite.config.mts": `${plugins.map((name, at) => `import p${at} from "${name}";`).join("")}
      export default { plugins: [${plugins.map((_, at) => `p${at}()`)}] };`,
  };
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(path.join(root, name), content);
  fs.symlinkSync(modules, path.join(root, "node_modules"));
  const options = { reportCompressedSize: false, rollupOptions: { external: [/^react/] } };
  for (let round = 0; round < WARM_ROUNDS && !going; round++) {
    // A failure here costs only speed.
    await vite.build({ root, logLevel: "silent", build: options }).catch(() => {});
  }
  // A build sets NODE_ENV, and the next one would take that for the user's choice.
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, variables);
}

async function build(vite) {
  // Vite runs a bundled copy of the config, and an error there should name the original.
  process.setSourceMapsEnabled?.(true);
  let outDir;
  const findOutput = {
    name: "anteroom:output",
    writeBundle({ dir }) {
      if (this.environment?.config.consumer !== "server") outDir ??= dir;
    },
  };
  // The gateway decides where this is served, wherever the project is deployed.
  const config = { base, plugins: [findOutput], build: { reportCompressedSize: false } };
  if (vite.createBuilder) await (await vite.createBuilder(config, null)).buildApp();
  else await vite.build(config);
  if (!outDir) throw new Error("Vite wrote nothing for a browser");
  // Plugins often write to the project's own outDir by name, so it is moved and not overridden.
  fs.renameSync(outDir, OUTPUT);
}

/** One line in the form that the preset's `problems` reads, from any of Vite's compilers. */
function describe(error) {
  const text = stripVTControlCharacters(String(error?.text ?? error?.message ?? error));
  const lines = text.split("\n").filter((line) => line.trim() && !/^(Build|Transform) failed with/.test(line));
  const { file, line } = locate(error ?? {}, text);
  const place = file ? `${file}${line ? `:${line}` : ""}: ` : "";
  return `error: ${place}${lines[0]?.trim()}`;
}

function locate(error, text) {
  const place = error.loc ?? error.location ?? {};
  const [, specifier, importer] = UNRESOLVED.exec(text) ?? [];
  const [, thrower, thrownAt] = PROJECT_FRAME.exec(error.stack ?? "") ?? [];
  const named = [place.file, error.id, importer, thrower].find((name) => name && fs.existsSync(bare(name)));
  if (!named) return {};
  const file = path.resolve(bare(named));
  // A bad import is reported with no line, or with its line in the compiled file, so it is looked up.
  const binding = UNEXPORTED.exec(text)?.[1];
  const names = (line) =>
    specifier
      ? line.split(/["'`()]/).some((part) => path.basename(part) === path.basename(specifier))
      : line.split(/[^\w$]+/).includes(binding);
  const found = specifier || binding ? fs.readFileSync(file, "utf8").split("\n").findIndex(names) + 1 : 0;
  return { file, line: found || place.line || (named === thrower && thrownAt) };
}

function bare(id) {
  return id.replace(/\?.*/, "");
}
