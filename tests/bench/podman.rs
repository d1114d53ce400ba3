//! The container peer: podman with a store of its own, and an image of this machine's shell and Node.

use std::process::Command;

use anteroom_tests::*;
use tempfile::TempDir;

const IMAGE: &str = "bench";

/// Each program with its libraries, one more that Vite loads, then npm, and the certificates that it needs.
const PACK: &str = r#"
    npm=$(realpath "$(command -v npm)")
    mkdir -p app usr/local/bin && ln -s "$npm" usr/local/bin/npm && cp "$(command -v node)" usr/local/bin
    for program in /bin/sh /bin/cp /usr/bin/env "$(command -v node)"; do
        echo "$program"; ldd "$program" | grep -o '/[^ ]*'
    done | sed 'p; s|/libc\.so\.6$|/librt.so.1|' | sort -u | xargs cp -rL --parents -t . "${npm%/bin/*}" /etc/ssl/certs/ca-certificates.crt
    tar -cf - ."#;

pub struct Podman(TempDir);

impl Podman {
    pub fn new() -> Self {
        let (podman, root) = (Self(scratch()), scratch());
        let image = Command::new("sh").args(["-ec", PACK]).current_dir(&root).output().unwrap().stdout;
        Ran::of(podman.command().args(["import", "-q", "-", IMAGE]), image).ok();
        podman
    }

    /// Runs a shell script in a new container.
    pub fn run(&self, options: &[&str], script: &str) {
        let mut podman = self.command();
        // Its default limits are above what many machines allow.
        podman.args(["run", "--rm", "--ulimit=nofile=4096:4096", "--ulimit=nproc=512:512"]);
        Ran::of(podman.args(options).args([IMAGE, "/bin/sh", "-c", script]), "").ok();
    }

    fn command(&self) -> Command {
        let mut podman = Command::new("podman");
        podman.arg("--runtime=runc").arg("--root").arg(self.0.path().join("root"));
        podman.arg("--runroot").arg(self.0.path().join("run"));
        podman
    }
}
