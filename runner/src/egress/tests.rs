//! The proxy between a raw client and servers on loopback that note what reaches them.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

struct Server {
    address: SocketAddr,
    /// Each request's target and `Authorization`.
    seen: Arc<Mutex<Vec<String>>>,
}

/// `/npm/moved` redirects to `elsewhere`, and `/npm/denied` quotes the credentials in its refusal.
async fn server(elsewhere: String) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server { address: listener.local_addr().unwrap(), seen: Arc::default() };
    let seen = server.seen.clone();
    let service = service_fn(move |request: Request<Incoming>| {
        let login =
            request.headers().get(header::AUTHORIZATION).map_or("none", |value| value.to_str().unwrap());
        seen.lock().unwrap().push(format!("{} {login}", request.uri()));
        let response = Response::builder().header(header::SET_COOKIE, login);
        std::future::ready(match request.uri().path() {
            "/npm/moved" => response.status(302).header(header::LOCATION, &elsewhere).body(String::new()),
            "/npm/denied" => response.status(401).body(login.to_owned()),
            "/simple/a/" => {
                response.body(format!("<a href='{elsewhere}a-1.whl'><a href='a-2.whl'><a href='a-3.zip'>"))
            }
            "/v3/index.json" => {
                let host = request.headers()[header::HOST].to_str().unwrap();
                let flat = serde_json::json!({"@type": "PackageBaseAddress/3.0.0", "@id": format!("http://{host}/flat")});
                response.body(serde_json::json!({"resources": [flat]}).to_string())
            }
            path if path.starts_with("/flat/") && path.ends_with(".json") => {
                response.body(r#"{"versions": ["9.0.0"]}"#.into())
            }
            "/index/config.json" => response.body(serde_json::json!({"dl": elsewhere}).to_string()),
            _ => response.body("content".to_owned()),
        })
    });
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()));
        }
    });
    server
}

async fn ask(npmrc: &str, line: &str, host: SocketAddr) -> String {
    let environment = Environment::from([("TOKEN".into(), "s3cret".into())]);
    let upstream = Upstream::Npm(Npm::from_npmrc(npmrc, &environment).unwrap());
    exchange(&Egress { upstream, fetched: 0.into() }, line, host).await
}

async fn exchange(egress: &Egress, line: &str, host: SocketAddr) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    socket
        .write_all(format!("{line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").as_bytes())
        .await
        .unwrap();
    let mut answer = String::new();
    tokio::select! {
        Err(error) = egress.serve(listener) => panic!("{error}"),
        read = socket.read_to_string(&mut answer) => drop(read.unwrap()),
    }
    answer
}

#[tokio::test]
async fn packages_come_from_their_registry_with_its_own_credentials() {
    let (general, scoped) = (server(String::new()).await, server(String::new()).await);
    let npmrc = format!(
        "\u{feff}registry = http://{0}/npm ; ours\r\n//{0}/:_authToken=wrong\r\n//{0}/npm/:_authToken=\"${{TOKEN}}\"\r\n\
         @shop:registry=http://{1}/\n//{1}/:username=me\n//{1}/:_password=cHc=\n",
        general.address, scoped.address
    );
    for path in
        ["/a", "/a/-/a-1.tgz", "/npm/a/-/a-1.tgz", "/npm/-/npm-1.tgz", "/@shop%2fb", "/@shop/b/-/b-1.tgz"]
    {
        let answer = ask(&npmrc, &format!("GET {path}"), scoped.address).await;
        assert!(answer.ends_with("\r\n\r\ncontent") && !answer.contains("s3cret"), "{answer}");
    }
    let github = "/download/@shop/b/1.0.0/0a1b";
    ask(&npmrc, &format!("GET {github}"), scoped.address).await;
    let paths = ["a", "a/-/a-1.tgz", "a/-/a-1.tgz", "npm/-/npm-1.tgz"];
    assert_eq!(*general.seen.lock().unwrap(), paths.map(|path| format!("/npm/{path} Bearer s3cret")));
    assert_eq!(
        *scoped.seen.lock().unwrap(),
        ["/@shop%2fb", "/@shop/b/-/b-1.tgz", github].map(|path| format!("{path} Basic bWU6cHc="))
    );
}

#[tokio::test]
async fn only_reads_of_the_registrys_packages_pass() {
    let other = server(String::new()).await;
    let (at, registry) = (other.address, server(format!("http://{}/", other.address)).await);
    let npmrc = format!("registry=http://{0}/npm/\n//{0}/:_authToken=s3cret", registry.address);
    let elsewhere = [format!("GET http://{at}/a"), format!("CONNECT {at}"), format!("GET //{at}/a")];
    let outside = [
        "PUT /a",
        "POST /a",
        "GET /../a",
        "GET /%2e%2e/a",
        "GET /..%2fa",
        "GET /-/whoami",
        "GET /npm/-/whoami",
        "GET /-%2fnpm/v1/tokens.tgz",
        "GET /auth/shop",
        "GET /auth/@shop",
        "GET /npm/auth/shop.tgz",
    ];
    for line in elsewhere.iter().map(String::as_str).chain(outside).chain(["GET /moved"]) {
        let answer = ask(&npmrc, line, at).await;
        assert!(answer.starts_with("HTTP/1.1 403"), "{line}: {answer}");
    }
    let denied = ask(&npmrc, "GET /denied", at).await;
    assert!(denied.starts_with("HTTP/1.1 401") && !denied.contains("s3cret"), "{denied}");
    assert_eq!(*registry.seen.lock().unwrap(), ["/npm/moved Bearer s3cret", "/npm/denied Bearer s3cret"]);
    assert!(other.seen.lock().unwrap().is_empty());
}

#[tokio::test]
async fn the_operators_own_proxy_is_used() {
    let (registry, proxy) = (server(String::new()).await, server(String::new()).await);
    let npmrc = format!("registry=http://{}/\nproxy=http://{}", registry.address, proxy.address);
    ask(&npmrc, "GET /a", proxy.address).await;
    ask(&format!("{npmrc}\nnoproxy=127.0.0.1"), "GET /b", proxy.address).await;
    assert_eq!(*proxy.seen.lock().unwrap(), [format!("http://{}/a none", registry.address)]);
    assert_eq!(*registry.seen.lock().unwrap(), ["/b none"]);
}

#[tokio::test]
async fn pip_and_cargo_get_only_packages_and_only_from_their_registry() {
    let other = server(String::new()).await;
    let (at, registry) = (other.address, server(format!("http://{}/", other.address)).await);
    let environment = Environment::from([
        ("PIP_INDEX_URL".into(), format!("http://me:pw@{}/simple", registry.address)),
        ("CARGO_SOURCE_CRATES_IO_REPLACE_WITH".into(), "ours".into()),
        ("CARGO_REGISTRIES_OURS_INDEX".into(), format!("sparse+http://{}/index", registry.address)),
        ("CARGO_REGISTRIES_OURS_TOKEN".into(), "s3cret".into()),
    ]);
    for (kind, passed, refused) in [
        (Registry::Pypi, ["/a/", "/a/a-2.whl"], ["/a/a-1.whl", "/a/a-3.zip", "/+api/", "/a/b/"]),
        (Registry::Crates, ["/config.json", "/1/a"], ["/files/a/1/0.crate", "/api/v1/me", "/me", "/1/../a"]),
    ] {
        let egress = Egress::to(kind, &environment).await.unwrap();
        for (paths, status) in [(&passed[..], "HTTP/1.1 200"), (&refused, "HTTP/1.1 403")] {
            for path in paths {
                let answer = exchange(&egress, &format!("GET {path}"), at).await;
                assert!(answer.starts_with(status), "{path}: {answer}");
            }
        }
    }
    let (pip, cargo) = (["", "a-2.whl"], ["1/a", "config.json"]);
    let expected = [
        pip.map(|file| format!("/simple/a/{file} Basic bWU6cHc=")),
        cargo.map(|file| format!("/index/{file} s3cret")),
    ];
    assert_eq!(*registry.seen.lock().unwrap(), expected.concat());
    assert!(other.seen.lock().unwrap().is_empty());
}

#[tokio::test]
async fn nuget_packages_come_from_the_operators_feeds_as_their_mapping_says() {
    let (remote, off, home) =
        (server(String::new()).await, server(String::new()).await, tempfile::tempdir().unwrap());
    let config = format!(
        r#"<configuration><packageSources>
          <add key="cleared" value="http://{1}/v3/index.json" /><clear />
          <add key="local" value="..\..\feed" /><add key="off" value="http://{1}/v3/index.json" />
          <add key="our feed" value="http://{0}/v3/index.json" />
        </packageSources>
        <disabledPackageSources><add key="off" value="true" /></disabledPackageSources>
        <packageSourceCredentials><our_x0020_feed>
          <add key="Username" value="me" /><add key="ClearTextPassword" value="%SECRET%" />
        </our_x0020_feed></packageSourceCredentials>
        <packageSourceMapping>
          <packageSource key="local"><package pattern="Shop.*" /></packageSource>
          <packageSource key="our feed"><package pattern="*" /></packageSource>
          <packageSource key="off"><package pattern="*" /></packageSource>
        </packageSourceMapping></configuration>"#,
        remote.address, off.address
    );
    let as_utf16: Vec<_> = format!("\u{feff}{config}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (path, content) in [
        (".nuget/NuGet/NuGet.Config", &as_utf16[..]),
        ("feed/Shop.Cart.1.0.nupkg", b"flat"),
        ("feed/Shop.Cart.Extra.3.0.0.nupkg", b"another package"),
        ("feed/shop.cart/2.0.0-rc.1/shop.cart.2.0.0-rc.1.nupkg", b"nested"),
    ] {
        std::fs::create_dir_all(home.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(home.path().join(path), content).unwrap();
    }
    let environment = [("HOME".into(), home.path().display().to_string()), ("SECRET".into(), "pw".into())];
    let egress = Egress::to(Registry::Nuget, &environment.into()).await.unwrap();
    for (path, expected) in [
        ("/shop.cart/index.json", r#"{"versions":["1.0.0","2.0.0-rc.1"]}"#),
        ("/shop.cart/1.0.0/shop.cart.1.0.0.nupkg", "flat"),
        ("/shop.cart/2.0.0-rc.1/shop.cart.2.0.0-rc.1.nupkg", "nested"),
        ("/shop.cart/9.0.0/shop.cart.9.0.0.nupkg", "404 Not Found"),
        ("/other/index.json", r#"{"versions":["9.0.0"]}"#),
        ("/other/9.0.0/other.9.0.0.nupkg", "content"),
        ("/other/9.0.0/secret.txt", "403 Forbidden"),
        ("/v3/registration/other/index.json", "403 Forbidden"),
    ] {
        let answer = exchange(&egress, &format!("GET {path}"), remote.address).await;
        assert!(answer.contains(expected) && !answer.contains("bWU6cHc="), "{path}: {answer}");
    }
    let asked = ["/v3/index.json", "/flat/other/index.json", "/flat/other/9.0.0/other.9.0.0.nupkg"];
    assert_eq!(*remote.seen.lock().unwrap(), asked.map(|path| format!("{path} Basic bWU6cHc=")));
    assert!(off.seen.lock().unwrap().is_empty());
}
