//! Where the two doors are, as browsers name them. Every link, and every check of a host, comes from here.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anteroom_schema::{Code, Error, JobId, Result};
use url::Url;

#[derive(Clone, Debug)]
pub struct Origins {
    /// The public origin comes first, then the listener's own names.
    admin: Vec<String>,
    /// Whether the admin listener is bound to all of the machine's addresses.
    any_address: bool,
    preview_port: u16,
}

impl Origins {
    /// `admin` and `previews` are the addresses that the listeners were given.
    pub fn new(public_url: Option<&str>, admin: SocketAddr, previews: SocketAddr) -> Result<Self> {
        let (ip, port) = (admin.ip(), admin.port());
        let address = if ip == Ipv4Addr::UNSPECIFIED { (Ipv4Addr::LOCALHOST, port).into() } else { admin };
        let mut own = vec![format!("http://{address}")];
        if ip.is_loopback() || ip.is_unspecified() {
            // A Content-Security-Policy cannot name an IPv6 address, so there the name must lead.
            own.insert(usize::from(ip.is_ipv4()), format!("http://localhost:{port}"));
        }
        let urls = public_url.into_iter().chain(own.iter().map(String::as_str));
        Ok(Self {
            admin: urls.map(origin_of).collect::<Result<_>>()?,
            any_address: ip.is_unspecified(),
            preview_port: previews.port(),
        })
    }

    /// The admin origin's public URL, with no closing slash.
    pub fn url(&self) -> &str {
        &self.admin[0]
    }

    pub fn login_url(&self, code: &str) -> String {
        format!("{}/login?code={code}", self.url())
    }

    pub fn review_url(&self, job: &JobId) -> String {
        format!("{}{}", self.url(), review_path(job))
    }

    pub(crate) fn is_https(&self) -> bool {
        self.url().starts_with("https:")
    }

    /// The admin origin that a `Host` header stands for. Any other name could be a stranger's, pointed here.
    pub(crate) fn admin_origin(&self, host: &str) -> Option<String> {
        let names_it = |origin: &&String| {
            let (scheme, authority) = origin.split_once("://").unwrap_or_default();
            let host = host.strip_suffix(if scheme == "https" { ":443" } else { ":80" }).unwrap_or(host);
            host.eq_ignore_ascii_case(authority)
        };
        let is_address = || host.parse::<SocketAddr>().is_ok() || host.parse::<IpAddr>().is_ok();
        let known = self.admin.iter().find(names_it).cloned();
        known.or_else(|| (self.any_address && is_address()).then(|| format!("http://{host}")))
    }

    /// The admin origins, as sources of a Content-Security-Policy.
    pub(crate) fn admin_sources(&self) -> String {
        self.admin.iter().filter(|origin| !origin.contains('[')).cloned().collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn preview_origin(&self, label: &str) -> String {
        format!("http://{label}{PREVIEW_DOMAIN}:{}", self.preview_port)
    }
}

const PREVIEW_DOMAIN: &str = ".localhost";

/// The label in a `Host` header that came to the gateway.
pub fn preview_label(host: &str) -> Option<&str> {
    let label = host.split(':').next()?.strip_suffix(PREVIEW_DOMAIN)?;
    (!label.is_empty() && !label.contains('.')).then_some(label)
}

pub fn review_path(job: &JobId) -> String {
    format!("/jobs/{job}")
}

fn origin_of(text: &str) -> Result<String> {
    let invalid = |reason: &str| {
        let hint = "Give a scheme and a host alone, such as `https://anteroom.example.com`.";
        Error::new(Code::InvalidConfig, format!("the public URL cannot be used: {reason}"), hint)
    };
    let url = Url::parse(text).map_err(|cause| invalid(&cause.to_string()))?;
    let origin = url.origin().ascii_serialization();
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/[]".contains(&byte);
    if !matches!(url.scheme(), "http" | "https") {
        Err(invalid("its scheme is neither http nor https"))
    } else if url.as_str() != format!("{origin}/") {
        Err(invalid("it has a path, a query or a user name"))
    } else if !origin.bytes().all(plain) {
        Err(invalid("its host has a character that no host name has"))
    } else {
        Ok(origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origins(public_url: Option<&str>, admin: &str) -> Result<Origins> {
        Origins::new(public_url, admin.parse().unwrap(), "127.0.0.1:2".parse().unwrap())
    }

    #[test]
    fn the_default_url_is_one_that_a_browser_can_open() {
        for (bound, url) in [
            ("127.0.0.1:7", "http://127.0.0.1:7"),
            ("0.0.0.0:80", "http://127.0.0.1"),
            ("[::1]:7", "http://localhost:7"),
            ("[::]:7", "http://localhost:7"),
        ] {
            assert_eq!(origins(None, bound).unwrap().url(), url);
        }
    }

    #[test]
    fn only_the_public_host_and_the_listener_are_known() {
        let origins = origins(Some("HTTPS://Review.Example:443/"), "127.0.0.1:7").unwrap();
        for host in ["review.example", "REVIEW.example:443"] {
            assert_eq!(origins.admin_origin(host).unwrap(), "https://review.example");
        }
        assert_eq!(origins.admin_origin("localhost:7").unwrap(), "http://localhost:7");
        for host in ["", "other.example", "review.example:7", "a.localhost:7", "127.0.0.1:8", "192.0.2.1:7"] {
            assert_eq!(origins.admin_origin(host), None, "{host}");
        }
    }

    #[test]
    fn a_listener_on_every_address_takes_addresses_but_no_names() {
        let origins = origins(None, "0.0.0.0:7").unwrap();
        assert_eq!(origins.admin_origin("192.0.2.1:7").unwrap(), "http://192.0.2.1:7");
        assert_eq!(origins.admin_origin("other.example:7"), None);
    }

    #[test]
    fn a_public_url_is_an_origin_and_nothing_more() {
        for bad in
            ["a.example", "ftp://a.example", "https://a.example/sub", "http://u:p@a.example", "http://a;b"]
        {
            assert_eq!(origins(Some(bad), "127.0.0.1:7").unwrap_err().code, Code::InvalidConfig, "{bad}");
        }
    }
}
