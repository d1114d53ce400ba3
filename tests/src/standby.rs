//! A second daemon on a first one's data folder and database.

use std::process::{Command, Stdio};

use crate::{Api, Daemon, Installation, Process, Reply, eventually, free_ports, http};

pub struct Standby {
    pub url: String,
    pub process: Process,
}

impl Installation {
    /// Returns once it is live, whether or not it is ready. `adjust` may change its environment.
    pub fn standby(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Standby {
        let [address] = free_ports().map(|port| format!("127.0.0.1:{port}"));
        let mut up = self.command(&["up", "--listen", &address, "--preview-listen", "127.0.0.1:0"]);
        let process = Process::start(adjust(up.stdout(Stdio::null()).stderr(self.log_file())));
        let url = format!("http://{address}");
        await_status(&url, "/healthz", 200);
        Standby { url, process }
    }

    /// Waits until the log holds `part` so many times.
    #[track_caller]
    pub fn await_log(&self, part: &str, times: usize) {
        eventually(part, || (self.log().matches(part).count() >= times).then_some(()));
    }
}

impl Daemon {
    /// Waits for `standby` to take over, and changes places with it. Every `Api` follows.
    pub fn follow(&mut self, standby: &mut Standby) {
        await_status(&standby.url, "/readyz", 200);
        std::mem::swap(&mut self.process, &mut standby.process);
        std::mem::swap(&mut self.url, &mut standby.url);
        *self.admin.url.lock().unwrap() = self.url.clone();
    }
}

impl Standby {
    /// The same caller, asking here.
    pub fn asked_by(&self, caller: &Api) -> Api {
        Api { url: std::sync::Arc::new(self.url.clone().into()), ..caller.clone() }
    }

    pub fn probe(&self, path: &str) -> u16 {
        Reply::to(http().build().unwrap().get(format!("{}{path}", self.url))).status
    }
}

/// A daemon that steps down drops its connections, so a failure to connect counts as another status.
#[track_caller]
pub fn await_status(url: &str, path: &str, status: u16) {
    let http = http().build().unwrap();
    eventually(path, || {
        http.get(format!("{url}{path}")).send().ok().filter(|answer| answer.status() == status)
    });
}
