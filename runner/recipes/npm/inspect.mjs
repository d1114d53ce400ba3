// Looks into a new package's tarball, since what a registry says of a package is whatever its publisher told it.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { REGISTRY, fail, parse, read } from "./client.mjs";

const INSTALL_SCRIPTS = ["preinstall", "install", "postinstall"];
const NEEDS = ["dependencies", "optionalDependencies", "peerDependencies"];
const OPTIONS = { registry: REGISTRY, replaceRegistryHost: "always", cache: `${process.env.HOME}/.npm/_cacache` };

// npm's own libraries, so that a specifier and a tarball mean here what they mean to it.
const npm = process.env.PATH.split(":").map((folder) => `${folder}/npm`).find(fs.existsSync);
const [pacote, specifier] = ["pacote", "npm-package-arg"].map(createRequire(fs.realpathSync(npm)));

export async function latest(name, tag) {
  const found = await pacote.manifest(`${name}@${tag}`, OPTIONS).catch((cause) => fail(`${name}: ${cause.message}`));
  return found.version;
}

/** Why a package may not be added, if it may not, and the packages that it carries inside. */
export async function inspect({ name, version, integrity, resolved, hasInstallScript }) {
  const id = `${name}@${version}`;
  const elsewhere = { bundled: [], objection: "does not come from the operator's registry" };
  if (!integrity || !isFromRegistry(name, version)) return elsewhere;
  const listed = await pacote.manifest(id, OPTIONS).catch(() => undefined);
  // A package's own shrinkwrap can name any address.
  if (!listed || (resolved && resolved !== listed.dist.tarball && integrity !== listed._integrity)) return elsewhere;

  const folder = fs.mkdtempSync("/tmp/package-");
  await pacote.extract(id, folder, { ...OPTIONS, integrity }).catch((cause) => fail(`${id}: ${cause.message}`));
  const [own, ...bundled] = packagesIn(folder);
  const objections = [{ manifest: { ...listed, hasInstallScript } }, own, ...bundled].map(objectionTo);
  fs.rmSync(folder, { recursive: true });
  return {
    objection: objections.find(Boolean),
    bundled: bundled.map(({ name, manifest }) => ({ name, version: String(manifest.version), direct: false })),
  };
}

function objectionTo({ manifest, native }) {
  if (native || manifest.gypfile) return "needs a native build, which Anteroom never runs";
  if (manifest.hasInstallScript || INSTALL_SCRIPTS.some((name) => manifest.scripts?.[name])) {
    return "has an install script, which Anteroom never runs";
  }
  const needs = NEEDS.flatMap((section) => Object.entries(manifest[section] ?? {}));
  const [name, source] = needs.find((need) => !isFromRegistry(...need)) ?? [];
  return name && `needs ${name} from ${source}, which is not the operator's registry`;
}

function isFromRegistry(name, range) {
  try {
    return specifier.resolve(name, range).registry;
  } catch {
    return false;
  }
}

function packagesIn(folder) {
  const list = (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder) : []).map((name) => path.join(folder, name));
  const inner = list(`${folder}/node_modules`).flatMap((at) => (path.basename(at).startsWith("@") ? list(at) : [at]));
  const manifest = parse(read(`${folder}/package.json`) ?? "{}");
  const native = fs.existsSync(`${folder}/binding.gyp`);
  const name = String(manifest.name ?? folder.split("node_modules/").at(-1));
  return [{ name, manifest, native }, ...inner.filter((at) => fs.existsSync(`${at}/package.json`)).flatMap(packagesIn)];
}
