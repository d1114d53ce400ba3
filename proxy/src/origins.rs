//! Where the two doors are, as browsers name them. Every link, and every check of a host, comes from here.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anteroom_schema::{Code, Error, JobId, Result};
use url::{Host, Url};

#[derive(Clone, Debug)]
pub struct Origins {
    /// The public origin comes first, then the listener's own names.
    admin: Vec<String>,
    /// Whether the admin listener is bound to all of the machine's addresses.
    any_address: bool,
    /// The admin listener itself, for programs on this machine.
    local: String,
    previews: PreviewAddress,
    /// Those whose pages may hold an owner's editor in a frame.
    embedders: Vec<String>,
}

#[derive(Clone, Debug)]
struct PreviewAddress {
    /// With `*` where the label goes, unless previews share this origin and differ by path.
    origin: String,
    /// What follows the label in a host name, with its dot. `None` in path mode.
    domain: Option<String>,
    listener_port: u16,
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
            admin: urls.map(|url| Ok(origin(&parse("public_url", url)?))).collect::<Result<_>>()?,
            embedders: Vec::new(),
            any_address: ip.is_unspecified(),
            local: origin(&parse("listen", &own[0])?),
            previews: PreviewAddress {
                origin: format!("http://*.localhost:{}", previews.port()),
                domain: Some(".localhost".into()),
                listener_port: previews.port(),
            },
        })
    }

    /// Moves previews from `*.localhost` to a wildcard domain or, if `url` has no `*`, to paths of one origin.
    /// Port 0 stands for the listener's.
    pub fn with_preview_url(mut self, url: &str) -> Result<Self> {
        const SAMPLE: &str = "://label.";
        let mut sample = parse("preview_url", &url.replacen("://*.", SAMPLE, 1))?;
        if sample.port() == Some(0) {
            let _ = sample.set_port(Some(self.previews.listener_port));
        }
        let wildcard = url.contains("://*.");
        let admins = self.admin.iter().filter_map(|origin| Url::parse(origin).ok());
        for admin in admins {
            if wildcard && let Some(shared) = site(&admin).filter(|admin| Some(*admin) == site(&sample)) {
                let detail = format!(
                    "`preview_url` and `public_url` are both under {shared}, so a preview could send and plant \
                     the login's cookies"
                );
                let hint = "Give previews a domain of their own, or leave out `*.` to serve them by path.";
                return Err(Error::new(Code::InvalidConfig, detail, hint));
            }
            if admin == sample {
                let detail = "`preview_url` is the admin origin, which must never serve a preview";
                return Err(Error::new(Code::InvalidConfig, detail, "Give it another host name or port."));
            }
        }
        let domain = sample.host_str().and_then(|host| host.strip_prefix("label")).filter(|_| wildcard);
        self.previews.domain = domain.map(String::from);
        self.previews.origin =
            if wildcard { origin(&sample).replacen(SAMPLE, "://*.", 1) } else { origin(&sample) };
        Ok(self)
    }

    pub fn with_embedders(mut self, urls: &[String]) -> Result<Self> {
        for url in urls {
            let embedder = parse("embed_origins", url)?;
            // A frame's cookie must be `Secure`, and a page on plain http can be rewritten on its way.
            let fault = if ![&parse("public_url", self.url())?, &embedder].into_iter().all(is_private_line) {
                "both it and `public_url` must be https, or on loopback"
            } else if url.contains('[') {
                "a Content-Security-Policy cannot name an IPv6 address"
            } else {
                self.embedders.push(origin(&embedder));
                continue;
            };
            let hint =
                "Name the platform's origin, such as `https://app.example.com`, and put TLS before Anteroom.";
            return Err(Error::new(
                Code::InvalidConfig,
                format!("`embed_origins` cannot have {url}: {fault}"),
                hint,
            ));
        }
        Ok(self)
    }

    pub fn embedders(&self) -> &[String] {
        &self.embedders
    }

    /// The one of them that `url` spells.
    pub fn embedder(&self, url: &str) -> Result<String> {
        let named = parse("embedIn", url).ok().map(|url| origin(&url));
        named.filter(|origin| self.embedders.contains(origin)).ok_or_else(|| {
            let hint =
                "Give an origin from the daemon's `embed_origins`, or add this one there and restart it.";
            Error::new(Code::InvalidRequest, format!("{url:.200} may not embed the editor"), hint)
        })
    }

    /// The admin listener's own URL, which needs no proxy in front.
    pub fn local_url(&self) -> &str {
        &self.local
    }

    /// The path under which the preview at `label` is served, with a slash at each end.
    pub fn path_base(&self, label: &str) -> String {
        if self.previews_by_path() { format!("{PREVIEW_PATHS}{label}/") } else { "/".into() }
    }

    /// The preview's first page, for a visitor who needs no link.
    pub fn preview_url(&self, label: &str) -> String {
        self.preview_origin(label) + &self.path_base(label)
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

    /// The origins that may stand above a preview, as sources of a Content-Security-Policy.
    pub(crate) fn preview_framers(&self) -> String {
        self.admin
            .iter()
            .chain(&self.embedders)
            .filter(|origin| !origin.contains('['))
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(crate) fn preview_origin(&self, label: &str) -> String {
        self.previews.origin.replacen('*', label, 1)
    }

    pub(crate) fn previews_by_path(&self) -> bool {
        self.previews.domain.is_none()
    }

    pub(crate) fn previews_use_https(&self) -> bool {
        self.previews.origin.starts_with("https:")
    }

    /// The label in a `Host` header that came to the gateway.
    pub(crate) fn preview_label<'a>(&self, host: &'a str) -> Option<&'a str> {
        let label = host.split(':').next()?.strip_suffix(self.previews.domain.as_deref()?)?;
        is_label(label).then_some(label)
    }
}

/// In path mode, a preview's secret follows this.
pub const PREVIEW_PATHS: &str = "/p/";

pub fn is_label(text: &str) -> bool {
    (1..64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub fn review_path(job: &JobId) -> String {
    format!("/jobs/{job}")
}

/// Whether nobody on the network can read or change what goes to `url`.
pub fn is_private_line(url: &Url) -> bool {
    let is_loopback = |host: Host<&str>| match host {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    url.scheme() == "https" || (url.scheme() == "http" && url.host().is_some_and(is_loopback))
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// The registrable domain: the widest that a page can set a cookie for.
fn site(url: &Url) -> Option<&str> {
    psl::domain_str(url.domain()?.trim_end_matches('.'))
}

fn parse(setting: &str, text: &str) -> Result<Url> {
    let invalid = |reason: &str| {
        let hint = "Give a scheme and a host alone, such as `https://anteroom.example.com`.";
        Error::new(Code::InvalidConfig, format!("`{setting}` cannot be used: {reason}"), hint)
    };
    let url = Url::parse(text).map_err(|cause| invalid(&cause.to_string()))?;
    let origin = origin(&url);
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/[]".contains(&byte);
    if !matches!(url.scheme(), "http" | "https") {
        Err(invalid("its scheme is neither http nor https"))
    } else if url.as_str() != format!("{origin}/") {
        Err(invalid("it has a path, a query or a user name"))
    } else if !origin.bytes().all(plain) {
        Err(invalid("its host has a character that no host name has"))
    } else {
        Ok(url)
    }
}

#[cfg(test)]
mod tests;
