use anteroom_schema::module::NewScaffold;
use serde_json::{Value, json};

use super::*;
use crate::recipe::{self, tests::Listed};

const SLN: (&str, &str) = (
    "src/Shop.sln",
    "\u{feff}\r\nProject(\"{2150E333}\") = \"Docs\", \"Docs\", \"{1}\"\r\nEndProject\r\n\
     Project(\"{FAE04EC0}\") = \"Web\", \"Web\\Web.csproj\", \"{2}\"\r\nEndProject\r\n",
);
const CART: (&str, &str) = ("src/Cart/Cart.csproj", "<Project />");
const CONFIG: &str = r#"
    [templates.page]
    name_pattern = 'Shop\.(?<page>\w+)'
    arguments = ["--Page", "{page}"]
    options.Title = { type = "text" }
    options.Api = { type = "bool", default = false }
    options.Size = { type = "integer" }
    options.Look = { type = "choice", choices = ["plain"] }
"#;

fn with_host<T>(references: &str, more: &[(&str, &str)], ask: impl Fn(&Solution) -> Result<T>) -> Result<T> {
    let host = format!("<Project Sdk='Microsoft.NET.Sdk.Web'><ItemGroup>{references}</ItemGroup></Project>");
    let files = [more, &[SLN, CART, ("src/Web/Web.csproj", &host)]].concat();
    ask(&Solution::of(&fitted("", &files), &Folder::TOP, &Listed(&files))?)
}

fn fitted(config: &str, files: &[(&str, &str)]) -> Recipe {
    let preset = recipe::choose(&"dotnet".into()).unwrap();
    preset.fit_to(&Folder::TOP, &toml::from_str(config).unwrap(), &Listed(files)).unwrap()
}

#[test]
fn a_reference_counts_however_it_is_written() {
    for (references, counts) in [
        (r#"<ProjectReference Include="..\Cart\Cart.csproj" />"#, true),
        ("<ProjectReference\r\n Condition=\"'$(A)' > '1'\" Include = '../Cart/./Cart.csproj'>", true),
        (r#"<ProjectReference Include="$(MSBuildThisFileDirectory)..\Cart\Cart.csproj" />"#, true),
        (r#"<ProjectReference Include="..\Gone\Gone.csproj; ..\Cart\Cart.csproj" />"#, true),
        (r#"<ProjectReference Include="..\**\C*.csproj" />"#, true),
        (r#"<!-- <ProjectReference Include="..\Cart\Cart.csproj" /> -->"#, false),
        (r#"<ProjectReference Remove="a" /><None Include="..\Cart\Cart.csproj" />"#, false),
        (r#"<ProjectReference Include="..\Middle\Middle.csproj" />"#, false),
    ] {
        let middle = ("src/Middle/Middle.csproj", r#"<ProjectReference Include="..\Cart\Cart.csproj" />"#);
        let violations = with_host(references, &[middle], |it| it.check(&it.find("cart")?)).unwrap();
        assert_eq!(violations.is_empty(), counts, "{references}: {violations:?}");
    }
}

#[test]
fn a_reference_that_leaves_the_repository_is_refused_by_name() {
    for outside in
        [r"..\..\..\Lib\Lib.csproj", r"C:\Lib\Lib.csproj", "/opt/Lib.csproj", r"\\server\Lib.csproj"]
    {
        let cart = format!(r#"<ProjectReference Include="..\Web\Web.csproj;{outside}" />"#);
        let references = r#"<ProjectReference Include="..\Cart\Cart.csproj" />"#;
        let refusal = with_host(references, &[(CART.0, &cart)], |it| it.find("Cart")).unwrap_err();
        assert!(refusal.detail.contains(outside) && refusal.detail.contains(CART.0), "{refusal:?}");
    }
}

#[test]
fn the_config_chooses_among_several_and_a_solution_with_no_host_is_only_checked() {
    let web = "<Project Sdk=\"Microsoft.NET.Sdk.Web\" />";
    let slnx = "<Solution><Project Path=\"A/A.csproj\" /><Project Type='x' Path='B/B.csproj' /></Solution>";
    let files = [SLN, ("All.SLNX", slnx), ("A/A.csproj", web), ("B/B.csproj", web)];
    let obstacle = |config| fitted(config, &files).obstacle.map(|error| error.detail).unwrap_or_default();
    assert_eq!(obstacle(""), "the project has several solutions: src/Shop.sln, All.SLNX");
    assert_eq!(obstacle("solution = 'All.SLNX'"), "the project has several hosts: A/A.csproj, B/B.csproj");
    assert!(obstacle("solution = 'All.sln'").contains("names All.sln"));
    assert_eq!(obstacle("solution = 'All.SLNX'\nhost = 'B/B.csproj'"), "");
    assert_eq!(fitted("", &[SLN]).builds(), [anteroom_schema::build::BuildKind::Check]);
}

#[test]
fn a_name_finds_the_module_that_the_host_uses() {
    let old = [("old/Cart/Cart.csproj", ""), ("src/Odd/Other.csproj", "")];
    let find =
        |references, name| with_host(references, &old, |it| it.find(name)).map_err(|error| error.detail);
    let references = r#"<ProjectReference Include="..\Cart\Cart.csproj" />"#;
    assert_eq!(find(references, "Cart").unwrap().project_file.to_string(), CART.0);
    assert!(find("", "Cart").unwrap_err().starts_with("several modules"));
    for name in ["Web", "Odd", "Other", "../Cart", ""] {
        assert_eq!(
            find(references, name).unwrap_err(),
            format!("there is no module {name}; the host has: Cart")
        );
    }
}

#[test]
fn a_templates_arguments_come_from_typed_options_alone() {
    let order = |name: &str, options: Value| {
        let wish = NewScaffold { template: "page".into(), options: serde_json::from_value(options).unwrap() };
        with_host("", &[("src/shop.taken/a.md", "")], |it| {
            it.order(&toml::from_str(CONFIG).unwrap(), name, &wish)
        })
    };
    let made = order("Shop.Sale", json!({"Title": "Été 特卖 (2)", "Size": 3, "Look": "plain"})).unwrap();
    assert_eq!(made.module.project_file.to_string(), "src/Shop.Sale/Shop.Sale.csproj");
    assert_eq!(
        made.arguments.join("|"),
        "--Page|Sale|--Api|false|--Look|plain|--Size|3|--Title|Été 特卖 (2)"
    );
    for title in
        ["</Title><Exec>", "a\"b", "$(Home)", "a\\", "--force", "@args", "../a", "a\nb", "", &"a".repeat(201)]
    {
        assert!(order("Shop.Sale", json!({"Title": title})).unwrap_err().detail.contains("Title"), "{title}");
    }
    for options in
        [json!({"Api": "true"}), json!({"Size": -1}), json!({"Look": "odd"}), json!({"output": "/"})]
    {
        assert_eq!(order("Shop.Sale", options).unwrap_err().code, Code::InvalidRequest);
    }
    for name in ["Sale", "Shop.", "Shop.1", "-Shop.A", "Shop.A/B", "Shop.A B", "Shop.Taken"] {
        assert!(order(name, json!({})).is_err(), "{name}");
    }
}

#[test]
fn a_wrong_template_is_refused_with_its_key() {
    let check = |config: &str| check_config(&toml::from_str(config).unwrap(), &fitted("", &[SLN]));
    check(CONFIG).unwrap();
    for (config, key) in [
        ("path_base_variable = 'A B'", "modules.path_base_variable"),
        ("templates.a.name_pattern = '('", "modules.templates.a.name_pattern"),
        ("templates.a.arguments = ['{org}']", "modules.templates.a.arguments"),
        ("templates.a.options.B = { type = 'choice' }", "modules.templates.a.options.B"),
        ("templates.a.options.B = { type = 'bool', default = 'no' }", "modules.templates.a.options.B"),
        ("templates.a.options.B = { type = 'text', pattern = '(' }", "modules.templates.a.options.B"),
    ] {
        assert!(check(config).unwrap_err().detail.starts_with(key), "{config}");
    }
}

#[test]
fn a_path_in_another_letter_case_is_named_as_the_cause() {
    let references = r#"<ProjectReference Include="..\cart\Cart.csproj" />"#;
    let violations = with_host(references, &[], |it| it.check(&it.find("Cart")?)).unwrap();
    let cause = "names src/cart/Cart.csproj, but the file is src/Cart/Cart.csproj, and letter case counts";
    assert!(violations[0].message.contains(cause), "{violations:?}");
    let obstacle =
        fitted("", &[SLN, ("src/web/Web.csproj", "<Project Sdk='Microsoft.NET.Sdk.Web' />")]).obstacle;
    assert!(obstacle.unwrap().detail.contains("but the file is src/web/Web.csproj"));
}

#[test]
fn no_part_of_a_name_becomes_an_option() {
    let config =
        toml::from_str("templates.a = { name_pattern = 'Site(?<rest>.*)', arguments = ['{rest}'] }").unwrap();
    let wish = NewScaffold { template: "a".into(), options: [].into() };
    let order = |name| with_host("", &[], |it| it.order(&config, name, &wish));
    assert_eq!(order("SiteA-b").unwrap().arguments, ["A-b"]);
    assert!(order("Site--force").unwrap_err().detail.contains("as an option"));
}
