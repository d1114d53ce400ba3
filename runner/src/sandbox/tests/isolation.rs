//! What a workload sees, and what it may do.

use std::net::TcpListener;

use nix::{fcntl, libc, unistd::dup};

use super::*;

#[tokio::test]
async fn the_root_holds_only_what_was_given() {
    let listing =
        output(shell("echo /* /dev/* /etc/* /dev/shm/*; id; uname -n; cat /proc/self/cgroup")).await;
    let listing = listing.replace(" /lib64", "");
    let mut lines = listing.lines();
    assert_eq!(
        lines.next().unwrap(),
        "/bin /dev /etc /home /lib /proc /tmp /usr /work /dev/fd /dev/full /dev/null /dev/random /dev/shm \
         /dev/stderr /dev/stdin /dev/stdout /dev/urandom /dev/zero /etc/group /etc/hosts /etc/passwd /dev/shm/*"
    );
    assert!(lines.next().unwrap().starts_with("uid=65534(sandbox) gid=65534(sandbox)"), "{listing}");
    assert_eq!(lines.next(), Some("sandbox"));
    assert!(lines.all(|cgroup| cgroup.ends_with(":/")), "{listing}");
}

#[tokio::test]
async fn only_four_folders_are_writable() {
    let script = "for at in '' /usr /etc /dev /home /proc/sys /work /tmp /home/sandbox /dev/shm; do
        touch $at/new 2>&1 | grep -q Read-only || echo $at > /dev/stdout; done; ls /work /tmp";
    assert_eq!(
        output(shell(script)).await,
        "/work\n/tmp\n/home/sandbox\n/dev/shm\n/tmp:\nnew\n\n/work:\nnew\n"
    );
}

#[tokio::test]
async fn proc_tells_nothing_of_the_host() {
    let script = "cat /proc/self/mountinfo /proc/mounts /proc/cmdline /proc/keys /proc/kallsyms 2>/dev/null
        ls /proc/sys; echo /proc/[0-9]*; cat /proc/1/cmdline 2>/dev/null; grep -c MemTotal /proc/meminfo";
    assert_eq!(output(shell(script)).await, "/proc/2\n1\n");
}

#[tokio::test]
async fn no_variable_descriptor_or_terminal_is_inherited() {
    let inheritable = dup(fs::File::open("/").unwrap()).unwrap();
    assert_eq!(fcntl::fcntl(&inheritable, fcntl::F_GETFD), Ok(0));
    assert_eq!(output(command(&["env"])).await, "PATH=/usr/bin:/bin\n");
    // The fifth is the listing's own.
    assert_eq!(output(command(&["ls", "/proc/self/fd"])).await, "0\n1\n2\n3\n4\n");
    let session_and_terminal = output(command(&["cut", "-d", " ", "-f6,7", "/proc/self/stat"])).await;
    assert_eq!(session_and_terminal, "1 0\n");
}

#[tokio::test]
async fn the_workload_has_no_privilege() {
    let status = output(command(&["cat", "/proc/self/status"])).await;
    for set in ["Inh", "Prm", "Eff", "Bnd", "Amb"] {
        assert!(status.contains(&format!("Cap{set}:\t0000000000000000\n")), "{status}");
    }
    assert!(status.contains("NoNewPrivs:\t1\n") && status.contains("Seccomp:\t2\n"), "{status}");
}

#[tokio::test]
async fn dangerous_system_calls_do_not_exist() {
    let calls = [
        (libc::SYS_unshare, format!("{}", libc::CLONE_NEWUSER)),
        (libc::SYS_clone, format!("{}, 0", libc::CLONE_NEWUSER)),
        (libc::SYS_socket, format!("{}, {}, 0", libc::AF_INET, libc::SOCK_SEQPACKET)),
        (libc::SYS_socket, format!("{}, {}, 0", libc::AF_INET6, libc::SOCK_RAW)),
        (libc::SYS_socket, format!("{}, {}, 0", libc::AF_VSOCK, libc::SOCK_STREAM)),
        (libc::SYS_socket, format!("{}, {}, {}", libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_NETFILTER)),
    ];
    let with_no_arguments = [
        libc::SYS_clone3,
        libc::SYS_setns,
        libc::SYS_mount,
        libc::SYS_chroot,
        libc::SYS_keyctl,
        libc::SYS_io_uring_setup,
        libc::SYS_bpf,
        libc::SYS_ptrace,
        libc::SYS_perf_event_open,
        libc::SYS_userfaultfd,
    ];
    for (call, arguments) in calls.into_iter().chain(with_no_arguments.map(|call| (call, "0, 0, 0".into()))) {
        let errno = output(perl(&format!("syscall({call}, {arguments}); print $! + 0"))).await;
        assert_eq!(errno, libc::ENOSYS.to_string(), "system call {call}({arguments})");
    }
}

#[tokio::test]
async fn the_only_way_out_is_the_listener_that_was_asked_for() {
    let host = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        r#"use IO::Socket::INET;
        IO::Socket::INET->new("127.0.0.1:{}") or print $! + 0;
        IO::Socket::INET->new("127.0.0.1:3128")->print("hello");
        open my $interfaces, "/proc/net/if_inet6"; print grep !/ lo$/, <$interfaces>"#,
        host.local_addr().unwrap().port()
    );
    let (mut sandbox, mut streams) =
        Sandbox::start(Spec { listen: Some(3128), ..perl(&script) }).await.unwrap();
    let listener = streams.listener.take().unwrap();
    assert_eq!(finish(&mut sandbox, streams).await.1, libc::ECONNREFUSED.to_string());
    let mut heard = String::new();
    listener.accept().await.unwrap().0.read_to_string(&mut heard).await.unwrap();
    assert_eq!(heard, "hello");
}

#[tokio::test]
async fn the_dialer_reaches_the_sandboxs_loopback_and_not_the_hosts() {
    let host = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let script = r#"use IO::Socket::INET; $| = 1;
        my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:1024", Listen => 1); print "ready";
        my $client = $server->accept; print $client "hello"; close $client; sleep"#;
    let (mut sandbox, streams) = running(Spec { dial: true, ..perl(script) }).await;
    let (dialer, mut heard) = (streams.dialer.unwrap(), String::new());
    dialer.connect(1024).await.unwrap().read_to_string(&mut heard).await.unwrap();
    assert_eq!(heard, "hello");
    let refusal = dialer.connect(host.local_addr().unwrap().port()).await.unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::ConnectionRefused);
    sandbox.stop().await.unwrap();
    assert!(dialer.connect(1024).await.is_err());
}

#[tokio::test]
async fn a_layer_in_a_private_folder_is_read_only_but_for_its_writable_spot() {
    let private = public_folder();
    let layer = private.path().join("layer");
    fs::create_dir_all(layer.join(".cache")).unwrap();
    fs::write(layer.join("module"), "code\n").unwrap();
    for path in [layer.join("module"), layer.clone()] {
        fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    }
    fs::set_permissions(private.path(), Permissions::from_mode(0o700)).unwrap();

    let mut spec =
        shell("cd linked; cat module; touch .cache/new; ls .cache; touch module 2>&1 | grep -c Read-only");
    spec.mounts.extend([
        Mount::ReadOnly { host: layer.clone(), at: "/work/app/modules".into() },
        Mount::Writable { at: "/work/app/modules/.cache".into() },
        Mount::Link { at: "/work/linked".into(), to: "app/modules".into() },
    ]);
    assert_eq!(output(spec).await, "code\nnew\n1\n");
    assert!(!layer.join(".cache/new").exists());
}

#[tokio::test]
async fn landlock_is_in_force_when_the_probe_says_so() {
    // Landlock refuses a device node before the lack of capabilities does, and with another error.
    let call = libc::SYS_mknodat;
    let spec = perl(&format!(r#"syscall({call}, -100, my $at = "/work/node", 020600, 259); print $! + 0"#));
    let expected = if probe().await.unwrap().landlock { libc::EACCES } else { libc::EPERM };
    assert_eq!(output(spec).await, expected.to_string());
}
