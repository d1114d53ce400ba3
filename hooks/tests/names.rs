//! Which files owe their protection to a name that a caller chose.

use anteroom_hooks::Policy;
use anteroom_schema::{Folder, RepoPath, config::ProjectConfig, recipe::Recipe};

#[test]
fn a_file_that_a_callers_text_makes_protected_is_told_from_a_templates_own() {
    let policy = Policy::new(&Folder::TOP, &Recipe::default(), &ProjectConfig::default()).unwrap();
    let folder = Folder::from("src/Blog".parse::<RepoPath>().unwrap());
    for (file, text, is_chosen) in [
        ("CLAUDE.md", "CLAUDE", true),
        ("docs/agents.md", "Agents", true),
        ("Directory.Build.props", "Directory.Build", true),
        ("Directory.Build.targets", "Build", true),
        (".claude/notes.md", ".claude", true),
        ("vite.config.js", "vite.config", true),
        ("Claude.csproj", "Claude", false),
        ("Claude.cs", "Claude", false),
        ("build/Blog.props", "Blog", false),
        ("Directory.Build.props", "Blog", false),
        ("Properties/launchSettings.json", "Blog", false),
        (".gitignore", "", false),
    ] {
        assert_eq!(policy.protects_for(&folder.join(file).unwrap(), &folder, &[text]), is_chosen, "{file}");
    }
}
