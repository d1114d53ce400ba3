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
    for bad in ["a.example", "ftp://a.example", "https://a.example/sub", "http://u:p@a.example", "http://a;b"]
    {
        assert_eq!(origins(Some(bad), "127.0.0.1:7").unwrap_err().code, Code::InvalidConfig, "{bad}");
    }
}

#[test]
fn previews_may_not_share_a_site_with_the_login() {
    for (admin, previews, url) in [
        ("https://a.example.com", "https://*.p.example.com", None),
        ("https://example.co.uk", "https://*.EXAMPLE.co.uk:8443", None),
        ("https://a.example.com", "https://a.example.com", None),
        ("https://a.example.com", "https://a*.example.net", None),
        ("https://a.example.com", "https://*.example.net/sub", None),
        ("https://a.co.uk", "https://*.b.co.uk/", Some("https://x.b.co.uk/")),
        ("https://a.example.com", "http://*.Example.net:0", Some("http://x.example.net:2/")),
        ("https://a.example.com", "https://label.example.com", Some("https://label.example.com/p/x/")),
        ("http://192.0.2.1:7", "http://192.0.2.1:0", Some("http://192.0.2.1:2/p/x/")),
    ] {
        let origins = origins(Some(admin), "127.0.0.1:7").unwrap().with_preview_url(previews);
        assert_eq!(origins.ok().map(|origins| origins.preview_url("x")).as_deref(), url, "{previews}");
    }
}
