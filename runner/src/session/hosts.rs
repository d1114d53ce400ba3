//! The hosts that an operator may list, and the addresses that a name must not lead to.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
};

use anteroom_schema::{Code, Error, Result};
use hyper::http::uri::Authority;
use reqwest::Url;
use serde::Deserialize;

pub(super) const WEB_PORTS: [u16; 2] = [443, 80];

/// This network, private ones, carriers', loopback, link-local, protocols', benchmarks', multicast and reserved.
#[rustfmt::skip]
const NOT_PUBLIC: [([u8; 4], u32); 10] = [
    ([0, 0, 0, 0], 8), ([10, 0, 0, 0], 8), ([172, 16, 0, 0], 12), ([192, 168, 0, 0], 16), ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8), ([169, 254, 0, 0], 16), ([192, 0, 0, 0], 24), ([198, 18, 0, 0], 15), ([224, 0, 0, 0], 3),
];

/// `NAME`, `*.NAME` or an address, with `:PORT` unless it is one of the web's two.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Host {
    /// In its one spelling. A wildcard's starts with the dot.
    pub(super) name: String,
    pub(super) port: Option<u16>,
}

impl Host {
    pub(super) fn address(&self) -> Option<IpAddr> {
        self.name.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
    }

    pub(super) fn ports(&self) -> Vec<u16> {
        self.port.map_or(WEB_PORTS.into(), |port| vec![port])
    }

    pub(super) fn allows(&self, name: &str, port: u16) -> bool {
        let is_below = self.name.starts_with('.') && name.ends_with(&self.name);
        (is_below || self.name == name) && self.ports().contains(&port)
    }

    pub(super) fn is(&self, address: SocketAddr) -> bool {
        self.address() == Some(address.ip().to_canonical()) && self.ports().contains(&address.port())
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (wildcard, plain) = text.strip_prefix("*.").map_or(("", text), |rest| (".", rest));
            let authority: Authority = plain.parse().ok()?;
            let url = Url::parse(&format!("http://{authority}")).ok()?;
            let name = url.host_str()?.trim_end_matches('.');
            // A refused name is shown in an option for the operator to paste.
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-[:]".contains(&byte);
            let is_sound = name.bytes().all(is_plain)
                && (1..=253).contains(&name.len())
                && !name.starts_with(['.', '-'])
                && !plain.contains('@')
                && (wildcard.is_empty() || url.domain().is_some());
            is_sound.then(|| Self { name: format!("{wildcard}{name}"), port: authority.port_u16() })
        };
        read().ok_or_else(|| {
            let detail =
                format!("{text:?} is not a host such as example.com, *.example.com or 10.0.0.5:8080");
            Error::new(Code::InvalidRequest, detail, "Leave out any scheme and path.")
        })
    }
}

impl TryFrom<String> for Host {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

pub(super) fn is_public(address: IpAddr) -> bool {
    let inside = |bits: u128| is_public(Ipv4Addr::from_bits(bits as u32).into());
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_in = |&(net, bits): &([u8; 4], u32)| {
                (address.to_bits() ^ u32::from_be_bytes(net)) >> (32 - bits) == 0
            };
            !NOT_PUBLIC.iter().any(is_in)
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => inside(address.to_bits()),
            [0x2002, ..] => inside(address.to_bits() >> 80),
            [first, ..] => first >> 13 == 1,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_host_allows_only_its_own_names_and_ports() {
        for (listed, name, port, allowed) in [
            ("Example.COM.", "example.com", 443, true),
            ("example.com", "example.com", 80, true),
            ("example.com", "example.com", 22, false),
            ("example.com:80", "example.com", 443, false),
            ("example.com", "api.example.com", 443, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "example.com", 443, false),
            ("*.example.com", "notexample.com", 443, false),
            ("[0:0::1]:81", "[::1]", 81, true),
        ] {
            assert_eq!(listed.parse::<Host>().unwrap().allows(name, port), allowed, "{listed} {name}:{port}");
        }
        for bad in [
            "",
            "*",
            "*.",
            ".com",
            "https://a.com",
            "a.com/b",
            "a.com:x",
            "a.com:99999",
            "u@a.com",
            "a;b",
            "*.0.1",
        ] {
            assert!(bad.parse::<Host>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn only_the_internets_addresses_are_public() {
        let public =
            |list: &str| list.split(' ').map(|it| is_public(it.parse().unwrap())).collect::<Vec<_>>();
        let others = "0.0.0.0 127.9.9.9 10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 100.100.0.1 255.255.255.255 \
                      :: ::1 fd00::1 fe80::1 ff02::1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1::";
        assert_eq!(public(others), [false; 16]);
        assert_eq!(public("203.0.113.7 172.32.0.1 2001:db8::1 64:ff9b::203.0.113.7"), [true; 4]);
    }
}
