//! The work folder, from outside.

use std::os::unix::fs::MetadataExt;

use anteroom_schema::{Code, limits::MIB};
use tokio::io::AsyncWriteExt;

use super::*;

#[tokio::test]
async fn files_go_in_before_and_during_a_run_and_come_out_after_it() {
    let script = "src/é/tool; read _; echo more >> src/a; mkdir out; cp src/a out; ls src";
    let (mut sandbox, mut streams) = Sandbox::start(shell(script)).await.unwrap();
    let files = sandbox.files();
    files.write("src/é/tool".as_ref(), b"#!/bin/sh\nprintf .", true).unwrap();
    files.write("src/a".as_ref(), b"the old content\n", false).unwrap();
    sandbox.run().await.unwrap();
    assert_eq!(streams.output.read_u8().await.unwrap(), b'.');

    files.write("src/a".as_ref(), b"new\n", false).unwrap();
    files.remove("src/é/tool".as_ref()).unwrap();
    files.remove("src/never/there".as_ref()).unwrap();
    streams.stdin.write_all(b"\n").await.unwrap();
    assert_eq!(finish(&mut sandbox, streams).await.1, "a\n");

    drop(sandbox);
    let out = files.open_dir("out".as_ref()).unwrap().unwrap();
    assert_eq!(out.read_to_string("a").unwrap(), "new\nmore\n");
    assert_ne!(out.into_std_file().metadata().unwrap().uid(), 0, "the workload was the host's root");
}

#[tokio::test]
async fn no_link_is_followed() {
    let host = public_folder();
    let kept = host.path().join("kept");
    fs::write(&kept, "host").unwrap();
    let script =
        format!("ln -s {0} folder; ln -s {0}/kept file; ln -s . inner; mkfifo pipe", host.path().display());
    let files = after(shell(&script)).await;

    for link in ["folder", "inner", "file", "pipe", "missing"] {
        assert!(files.open_dir(link.as_ref()).unwrap().is_none(), "{link}");
    }
    for outside in [Path::new("folder/kept"), Path::new("../kept"), &kept] {
        assert!(files.write(outside, b"changed", false).is_err(), "{outside:?}");
    }
    files.remove("folder/kept".as_ref()).unwrap();
    files.write("file".as_ref(), b"changed", false).unwrap();
    files.write("pipe".as_ref(), b"changed", false).unwrap();
    assert_eq!(fs::read_to_string(kept).unwrap(), "host");
}

#[tokio::test]
async fn a_folder_is_exported_for_everyone_to_read() {
    let script = "umask 077; mkdir -p m/bin; cd m; echo x > bin/tool; chmod 4700 bin/tool; ln -s /etc link; mkfifo pipe";
    let host = public_folder();
    let layer = host.path().join("layer");
    after(shell(script)).await.export("m".as_ref(), &layer).unwrap();

    let mode = |path| fs::metadata(layer.join(path)).unwrap().mode() & 0o7777;
    assert_eq!([mode(""), mode("bin"), mode("bin/tool")], [0o755; 3]);
    assert_eq!(fs::read_to_string(layer.join("bin/tool")).unwrap(), "x\n");
    assert_eq!(fs::read_link(layer.join("link")).unwrap(), Path::new("/etc"));
    assert!(!layer.join("pipe").exists());
}

#[tokio::test]
async fn writes_and_exports_keep_to_the_written_limit() {
    let mut spec = shell("mkdir m; truncate -s 600k m/sparse; ln m/sparse m/again");
    spec.limits.sandbox_written_bytes = MIB;
    let files = after(spec).await;
    let exported = files.export("m".as_ref(), &public_folder().path().join("layer"));
    let written = files.write("big".as_ref(), &vec![1; 2 * MIB as usize], false);
    for error in [exported.unwrap_err(), written.unwrap_err()] {
        assert_eq!(error.code, Code::LimitReached);
        assert!(error.detail.contains("limits.sandbox_written_bytes"), "{error}");
    }
}

async fn after(spec: Spec) -> Files {
    let (mut sandbox, streams) = Sandbox::start(spec).await.unwrap();
    let (exit, output) = finish(&mut sandbox, streams).await;
    assert_eq!(exit.ending, Ending::Code(0), "{output}");
    sandbox.files()
}
