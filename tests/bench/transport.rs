//! Rows that are about git's protocol. The peer is `git http-backend` behind nginx, with no login and no gate.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::Command,
};

use anteroom_tests::*;
use tempfile::TempDir;

use crate::{
    Rounds,
    repository::{commit, edited, large},
    time,
};

/// A bare copy of a repository, served on loopback until this is dropped.
struct Peer {
    url: String,
    _processes: [Process; 2],
    _folder: TempDir,
}

pub fn clone(daemon: &Daemon) -> Rounds {
    let (repo, clones) = (large(), scratch());
    let (project, peer) = (daemon.add(&repo), Peer::serve(&repo));
    let ours = signed(&project.json["gitUrl"], &project.author);
    Rounds::of(10, |round| {
        let [ours, theirs] = [("ours", &ours), ("theirs", &peer.url)].map(|(name, url)| {
            let folder = clones.path().join(format!("{name}-{round}"));
            time(|| repo.git(&["-c", "http.proxy=", "clone", "-q", "--bare", url, folder.to_str().unwrap()]))
        });
        (ours, theirs)
    })
}

pub fn push(daemon: &Daemon) -> Rounds {
    let (repo, clones) = (large(), scratch());
    let (job, peer) = (daemon.add(&repo).job(), Peer::serve(&repo));
    let clones = [("ours", signed(&job.get()["gitUrl"], &job.author)), ("theirs", peer.url.clone())].map(
        |(name, url)| {
            let folder = clones.path().join(name);
            repo.git(&["clone", "-q", "-c", "http.proxy=", &url, folder.to_str().unwrap()]);
            Repo::at(folder)
        },
    );
    nix::unistd::sync();
    Rounds::of(40, |round| {
        let (path, content) = edited(round);
        let [ours, theirs] = clones.each_ref().map(|clone| {
            commit(clone, &path, &content);
            time(|| clone.git(&["push", "-q"]))
        });
        (ours, theirs)
    })
}

fn signed(url: &Value, caller: &Api) -> String {
    text(url).replacen("://", &format!("://anyone:{}@", caller.token), 1)
}

impl Peer {
    fn serve(repo: &Repo) -> Self {
        let folder = scratch();
        let (root, bare) = (folder.path().display(), Repo::at(folder.path().join("app.git")));
        repo.git(&["clone", "-q", "--bare", ".", bare.path.to_str().unwrap()]);
        bare.git(&["config", "http.receivepack", "true"]);
        bare.git(&["config", "core.fsync", "all"]);
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let temporary = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]
            .map(|kind| format!("{kind}_temp_path {root}/{kind};"));
        let config = format!(
            "daemon off; master_process off; pid {root}/nginx.pid; events {{}}
             http {{ access_log off; client_max_body_size 0; {temporary}
               server {{ listen {address}; location / {{
                 include /etc/nginx/fastcgi_params;
                 fastcgi_param SCRIPT_FILENAME {programs}/git-http-backend;
                 fastcgi_param GIT_PROJECT_ROOT {root};
                 fastcgi_param GIT_HTTP_EXPORT_ALL 1;
                 fastcgi_param PATH_INFO $uri;
                 fastcgi_buffering off;
                 fastcgi_pass unix:{root}/cgi.sock;
             }} }} }}",
            temporary = temporary.join(" "),
            programs = repo.git(&["--exec-path"]),
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let start = |program: &str, arguments: &[&str]| {
            let started = Command::new(format!("/usr/sbin/{program}")).args(arguments).spawn();
            Process(started.expect("the peer needs Debian's nginx-light and fcgiwrap"))
        };
        let processes = [
            start("fcgiwrap", &["-s", &format!("unix:{root}/cgi.sock")]),
            start("nginx", &["-e", "stderr", "-c", &format!("{root}/nginx.conf")]),
        ];
        eventually("the peer", || {
            TcpStream::connect(address).ok().filter(|_| folder.path().join("cgi.sock").exists())
        });
        Self { url: format!("http://{address}/app.git"), _processes: processes, _folder: folder }
    }
}
