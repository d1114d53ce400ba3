//! The daemon as Prometheus sees it.

use crate::{Daemon, Reply, http};

impl Daemon {
    pub fn scrape(&self, token: &str) -> Reply {
        Reply::to(http().build().unwrap().get(format!("{}/metrics", self.url)).bearer_auth(token))
    }

    /// `series` is a name with its labels, as the daemon writes it. One that is absent counts as zero.
    pub fn metric(&self, series: &str) -> f64 {
        let page = self.scrape(&self.admin.token).text();
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(0.0, |value| value.parse().unwrap())
    }
}
