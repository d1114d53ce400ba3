use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

pub struct Listed<'a>(pub Files<'a>);

impl modules::Files for Listed<'_> {
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        reader(self.0)(path)
    }

    fn list(&self) -> Result<Vec<RepoPath>> {
        Ok(self.0.iter().map(|file| file.0.parse().unwrap()).collect())
    }
}

const VITE: (&str, &str) = ("package.json", "\u{feff}{\"devDependencies\": {\r\n\"vite\": \"^5\"}}");
const TYPED: (&str, &str) = ("package.json", r#"{"devDependencies": {"typescript": "5"}}"#);
const VUE: (&str, &str) = ("package.json", r#"{"devDependencies": {"typescript": "5", "vue-tsc": "2"}}"#);

fn reader(files: Files) -> impl Fn(&RepoPath) -> Result<Option<Vec<u8>>> {
    move |path| Ok(files.iter().find(|file| file.0 == path.to_string()).map(|file| file.1.into()))
}

#[test]
fn each_project_gets_the_preset_that_suits_it() {
    let member = ("apps/web/package.json", "{}");
    let linked = r#"{"dependencies": {"vite": "5", "ui": "workspace:*"}}"#;
    let cases: &[(&str, Files, &str)] = &[
        ("", &[VITE], "vite"),
        ("", &[], "none"),
        ("", &[("package.json", r#"{"dependencies": {}, "scripts": {"vite": "x"}}"#)], "none"),
        ("", &[("package.json", "{ not json")], "none"),
        ("", &[("package.json", linked)], "none"),
        ("", &[("package.json", linked), ("pnpm-workspace.yaml", "")], "vite"),
        ("", &[VITE, ("index.html", ""), ("Cargo.toml", "")], "vite"),
        ("", &[("index.html", "")], "static"),
        ("", &[("index.html", ""), ("package.json", r#"{"scripts": {"build": "parcel"}}"#)], "none"),
        ("", &[VITE, ("index.html", ""), ("yarn.lock", "")], "none"),
        ("", &[("Cargo.toml", ""), ("pyproject.toml", "")], "cargo"),
        ("", &[("src/back-end/Shop.sln", "")], "dotnet"),
        ("", &[("Shop.slnx", "")], "dotnet"),
        ("apps/web", &[("apps/api/Shop.sln", "")], "none"),
        ("", &[("requirements.txt", "")], "python"),
        ("", &[VITE, ("pnpm-lock.yaml", "")], "vite"),
        ("", &[VITE, ("yarn.lock", ""), ("package-lock.json", "{}")], "vite"),
        ("apps/web", &[VITE, member], "none"),
        ("apps/web", &[VITE, member, ("apps/web/vite.config.ts", "")], "vite"),
        ("apps/web", &[("apps/web/package.json", VITE.1), ("yarn.lock", "")], "none"),
    ];
    for (root, files, expected) in cases {
        assert_eq!(detect(&root.parse().unwrap(), &Listed(files)).unwrap(), *expected, "{files:?}");
    }
}

#[test]
fn the_check_fits_the_project() {
    let plain = ("tsconfig.json", "{\n// \"references\": [{}]\n\"references\": [] }");
    let references = ("tsconfig.json", r#"{"files": [], "references": [{"path": "./a"}]}"#);
    let mixed = ("tsconfig.json", r#"{"include": ["src"], "references": [{"path": "./a"}]}"#);
    let scripted = r#"{"scripts": {"build": "tsc && vite build"}, "dependencies": {"typescript": "4"}}"#;
    let cases: &[(Files, &str)] = &[
        (&[TYPED, mixed], "tsc -b"),
        (&[("package.json", scripted), mixed], "tsc --noEmit"),
        (&[TYPED], ""),
        (&[VITE, plain], ""),
        (&[TYPED, plain], "tsc --noEmit"),
        (&[TYPED, references], "tsc -b"),
        (&[VUE, plain], "vue-tsc --noEmit"),
        (&[VUE, references], "vue-tsc -b"),
    ];
    for (files, expected) in cases {
        let recipe = choose(&"vite".into()).unwrap().fit(&Folder::TOP, reader(files)).unwrap();
        assert_eq!(recipe.check.join(" ").trim_end_matches(" --pretty false"), *expected, "{files:?}");
    }
}

#[test]
fn none_builds_nothing_and_an_unknown_name_lists_the_known_ones() {
    assert_eq!(choose(&"none".into()).unwrap().fit(&Folder::TOP, reader(&[])).unwrap().builds(), []);
    let error = choose(&"webpack".into()).unwrap_err();
    assert!(error.code == Code::InvalidConfig && error.hint.contains("static, vite"), "{error:?}");
}

#[test]
fn a_table_extends_a_preset_and_a_wrong_one_names_its_key() {
    let fit = |table: &str| choose(&toml::from_str(table).unwrap())?.fit(&Folder::TOP, reader(&[]));
    let server = fit("extends = 'npm'\nserve = ['node', 'a.js']\nenv.MODE = 'demo'").unwrap();
    assert!(server.takes_packages() && server.env.len() > 1 && server.builds().len() == 1, "{server:?}");
    for (table, key) in [
        ("extends = 'yarn'", "recipe.extends"),
        ("extends = 1", "recipe.extends"),
        ("biuld = ['make']", "biuld"),
        ("build = 'make all'", "recipe.build"),
        ("check = ['make test']", "recipe.check"),
        ("build = ['make']\noutput = '../up'", "recipe.output"),
        ("check = ['a']\ntoolchain = 'go'", "recipe.toolchain"),
        ("check = ['a']\nproblems = ['(']", "recipe.problems"),
        ("check = ['a']\nenv.'A=' = ''", "recipe.env"),
        ("check = ['a']\nscripts.'../a' = ''", "recipe.scripts"),
        ("check = ['a']\ninstall.command = ['a']", "recipe.install.folder"),
        ("check = ['a']\nmodules.host_pattern = '('", "recipe.modules"),
        ("toolchain = 'node'", "recipe:"),
    ] {
        let error = fit(table).unwrap_err();
        assert!(error.code == Code::InvalidConfig && error.detail.contains(key), "{table}: {error:?}");
    }
}
