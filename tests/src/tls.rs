//! nginx as the proxy that ends TLS in front of a daemon.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Process, Ran, eventually};

/// Writes `key` and a self-signed `certificate` for `localhost` into `folder`, and gives the second.
pub fn certificate(folder: &Path) -> PathBuf {
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate \
                   -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE";
    Ran::of(Command::new("openssl").args(request.split(' ')).current_dir(folder), "").ok();
    folder.join("certificate")
}

/// Each door is a host name and the URL that it leads to. Returns once nginx listens.
pub fn tls_proxy(folder: &Path, listen: &str, doors: &[(&str, &str)]) -> Process {
    certificate(folder);
    let door = |(name, url): &(&str, &str)| {
        format!("server {{ listen {listen} ssl; server_name {name}; location / {{ proxy_pass {url}; }} }}")
    };
    let doors: String = doors.iter().map(door).collect();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off;
         client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
         ssl_certificate certificate; ssl_certificate_key key; proxy_http_version 1.1; proxy_buffering off;
         proxy_set_header Host $http_host; proxy_set_header Upgrade $http_upgrade;
         proxy_set_header Connection $http_connection; {doors} }}"
    );
    fs::write(folder.join("nginx.conf"), config).unwrap();
    let nginx =
        Process::start(Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder));
    eventually("nginx to listen", || folder.join("pid").exists().then_some(()));
    nginx
}
