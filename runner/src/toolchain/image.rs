//! An OCI image as a toolchain. The client checks each manifest, config and layer against the digest that names it.

use std::{
    fs,
    io::Seek,
    path::{Path, PathBuf},
    time::Duration,
};

use anteroom_schema::{Code, Context, Digest, Error, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use oci_client::{
    Client, Reference,
    client::{ClientConfig, ClientProtocol},
    secrets::RegistryAuth,
};
use serde_json::Value;

use super::{Toolchain, stamps, unpack};
use crate::{Environment, blocking, cache::InUse, sandbox::Mount};

const ROOT: &str = "root";
const CONFIG: &str = "config.json";
const STORE: &str = "store an image";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// What the sandbox makes for itself.
const RESERVED: [&str; 9] =
    ["/dev", "/etc/group", "/etc/hosts", "/etc/passwd", "/home/sandbox", "/proc", "/sys", "/tmp", "/work"];

impl Toolchain {
    /// `images` is the cache's folder for them.
    pub async fn in_image(image: &str, images: &Path, environment: &Environment) -> Result<Self> {
        let reference: Reference = image.parse().map_err(|cause| unusable(image, cause))?;
        let digest = Digest::of(reference.digest().ok_or_else(|| unusable(image, "it has no digest"))?);
        let home = images.join(digest.as_str());
        if !home.exists() {
            let draft = tempfile::tempdir_in(images).context(STORE)?;
            pull(&reference, draft.path(), environment).await?;
            let home = home.clone();
            blocking(move || {
                nix::unistd::syncfs(fs::File::open(draft.path()).context(STORE)?).context(STORE)?;
                // Another worker may have been first.
                fs::rename(draft.path(), &home)
                    .or_else(|cause| home.exists().then_some(()).ok_or(cause))
                    .context(STORE)
            })
            .await?;
        }

        let in_use = InUse::of(&home).context("open an image")?;
        let config = fs::read(home.join(CONFIG)).context("read an image")?;
        let config: Value = serde_json::from_slice(&config).map_err(|cause| unusable(image, cause))?;
        let variables = config["config"]["Env"].as_array().into_iter().flatten();
        let variables =
            [("PATH", PATH)].into_iter().chain(variables.filter_map(|pair| pair.as_str()?.split_once('=')));
        let env = variables.map(|(name, value)| (name.into(), value.into())).collect();
        let mounts = mounts(&home.join(ROOT), Path::new("/")).context("read an image")?;
        Ok(Self { version: image.into(), digest, stamps: stamps(&mounts), mounts, env, in_use })
    }
}

async fn pull(image: &Reference, draft: &Path, environment: &Environment) -> Result<()> {
    let failed = |cause: oci_client::errors::OciDistributionError| unusable(&image.whole(), cause);
    let host = image.registry().split(':').next().unwrap_or_default();
    let protocol =
        if matches!(host, "localhost" | "127.0.0.1") { ClientProtocol::Http } else { ClientProtocol::Https };
    let config =
        ClientConfig { protocol, connect_timeout: PATIENCE, read_timeout: PATIENCE, ..Default::default() };
    let client = Client::try_from(config).map_err(failed)?;
    let login = login(image.registry(), environment).unwrap_or(RegistryAuth::Anonymous);
    let (manifest, _, config) = client.pull_manifest_and_config(image, &login).await.map_err(failed)?;

    fs::write(draft.join(CONFIG), config).and_then(|()| fs::create_dir(draft.join(ROOT))).context(STORE)?;
    for layer in manifest.layers {
        // A layer is unpacked only once the whole of it has been verified.
        let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(draft).context(STORE)?);
        client.pull_blob(image, layer.digest.as_str(), &mut file).await.map_err(failed)?;
        let (mut file, root, name) = (file.into_std().await, draft.join(ROOT), image.whole());
        blocking(move || {
            let unpacked = file.rewind().and_then(|()| unpack::layer(file, &layer.media_type, &root));
            unpacked.map_err(|cause| unusable(&name, format!("its layer {}: {cause}", layer.digest)))
        })
        .await?;
    }
    Ok(())
}

/// What `docker login` saved, unless it went to a credential helper.
fn login(registry: &str, environment: &Environment) -> Option<RegistryAuth> {
    let folder = environment.get("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(Path::new(environment.get("HOME")?).join(".docker")))?;
    let config: Value = serde_json::from_slice(&fs::read(folder.join("config.json")).ok()?).ok()?;
    let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let pair =
        String::from_utf8(BASE64_STANDARD.decode(config["auths"][key]["auth"].as_str()?).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| RegistryAuth::Basic(user.into(), password.into()))
}

/// The contents of an image's folder. A link is made again inside, since on the host it would lead to the host's files.
fn mounts(folder: &Path, inside: &Path) -> std::io::Result<Vec<Mount>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (host, at, kind) = (entry.path(), inside.join(entry.file_name()), entry.file_type()?);
        match RESERVED.map(Path::new).into_iter().find(|reserved| reserved.starts_with(&at)) {
            Some(reserved) if reserved != at && kind.is_dir() => found.extend(mounts(&host, &at)?),
            Some(_) => {}
            None if kind.is_symlink() => found.push(Mount::Link { at, to: host.read_link()? }),
            None => found.push(Mount::ReadOnly { host, at }),
        }
    }
    Ok(found)
}

fn unusable(image: &str, cause: impl std::fmt::Display) -> Error {
    let hint = "Check `toolchain` in the project's config, and that the worker can reach its registry.";
    Error::new(Code::Unavailable, format!("the image {image} cannot be used: {cause}"), hint)
}
