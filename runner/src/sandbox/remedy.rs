//! What to do when no sandbox starts. The kernel's errors are too alike to tell the causes apart,
//! so the machine's settings are read instead.

use std::fs;

use anteroom_schema::{Code, Error};
use nix::unistd::geteuid;

pub fn no_sandbox(cause: Error) -> Error {
    let remedy = remedy(geteuid().is_root(), |file| fs::read_to_string(file).unwrap_or_default());
    let detail = format!("this machine cannot start a sandbox, so builds are refused: {cause}");
    Error::new(Code::NoSandbox, detail, remedy)
}

fn remedy(root: bool, read: impl Fn(&str) -> String) -> &'static str {
    let setting = |name: &str| read(&format!("/proc/sys/{name}")).trim().to_owned();
    let release: Vec<u32> =
        setting("kernel/osrelease").split('.').map_while(|part| part.parse().ok()).collect();
    if release < vec![5, 14] {
        OLD_KERNEL
    } else if setting("user/max_user_namespaces") == "0" {
        NO_USER_NAMESPACES
    } else if !root && setting("kernel/unprivileged_userns_clone") == "0" {
        ROOT_ONLY
    } else if !root && setting("kernel/apparmor_restrict_unprivileged_userns") == "1" {
        APPARMOR
    } else if root && read("/proc/self/uid_map").split_whitespace().skip(2).eq(["1"]) {
        LONE_ROOT
    } else if read("/proc/self/status").contains("Seccomp:\t2") {
        FILTERED
    } else {
        UNKNOWN
    }
}

const OLD_KERNEL: &str = "The sandbox needs Linux 5.14 or later. Run the worker on a newer kernel.";

const NO_USER_NAMESPACES: &str = "User namespaces are turned off. Run \
    `sudo sysctl -w user.max_user_namespaces=15000`, and put that setting in /etc/sysctl.d to keep it.";

const ROOT_ONLY: &str = "Only root may make user namespaces. Run \
    `sudo sysctl -w kernel.unprivileged_userns_clone=1`, and put that setting in /etc/sysctl.d to keep it.";

// Authors see this too, so the shell works out the program's path.
const APPARMOR: &str = "AppArmor restricts user namespaces. To allow them for Anteroom alone, run \
    `echo \"abi <abi/4.0>, profile anteroom $(realpath \"$(command -v anteroom)\") flags=(unconfined) \
    { userns, }\" | sudo tee /etc/apparmor.d/anteroom && sudo apparmor_parser -r /etc/apparmor.d/anteroom` \
    (write the program's path in place of `$(command -v anteroom)` if it is not on your PATH), then restart \
    Anteroom. To allow them for every program: \
    `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`.";

const LONE_ROOT: &str = "Builds never run as root, and this user namespace has no other user. Run Anteroom \
    as an ordinary user, or give its container 65536 user ids.";

const FILTERED: &str = "A seccomp profile, probably a container's, forbids namespaces. Start the container \
    with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt \
    systempaths=unconfined`. In a systemd unit, remove `RestrictNamespaces=` and `SystemCallFilter=`.";

const UNKNOWN: &str = "The sandbox needs user namespaces and a /proc with nothing mounted over it. Check that \
    `unshare --user --map-root-user --pid --fork --mount-proc true` works for this user. In a container, add \
    `--security-opt apparmor=unconfined --security-opt systempaths=unconfined`.";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_obstacle_gets_its_own_remedy() {
        for (root, file, content, expected) in [
            (false, "osrelease", "5.10.0-28-amd64\n", OLD_KERNEL),
            (true, "max_user_namespaces", "0\n", NO_USER_NAMESPACES),
            (false, "unprivileged_userns_clone", "0\n", ROOT_ONLY),
            (false, "apparmor_restrict_unprivileged_userns", "1\n", APPARMOR),
            (true, "apparmor_restrict_unprivileged_userns", "1\n", UNKNOWN),
            (true, "uid_map", "0 1000 1\n", LONE_ROOT),
            (true, "uid_map", "0 1000 1\n1 100000 65536\n", UNKNOWN),
            (false, "status", "Seccomp:\t2\n", FILTERED),
        ] {
            let read = |path: &str| match path {
                _ if path.ends_with(file) => content.to_owned(),
                "/proc/sys/kernel/osrelease" => "6.8.0-31-generic\n".to_owned(),
                _ => String::new(),
            };
            assert_eq!(remedy(root, read), expected, "{file} = {content}");
        }
    }
}
