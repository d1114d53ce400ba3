//! A base that builds on the operator's machine may fail here for want of a hidden file. This names that file.

use std::fmt::Write;

use anteroom_hooks::Omission;
use anteroom_schema::Result;

use crate::coordinator::{Coordinator, blocking, builds::leases::Held};

impl Coordinator {
    /// Lines to add to a failed build's summary. A job's build gets none: authors may not learn hidden names.
    pub(in crate::coordinator) async fn hidden_mentions(&self, held: &Held, summary: &str) -> Result<String> {
        if held.build.job.is_some() {
            return Ok(String::new());
        }
        let (mut output, mut after) = (format!("{summary}\n"), 0);
        while let events @ [.., (last, _)] = self.store.build_events(&held.build.id, after).await?.as_slice()
        {
            output.extend(events.iter().filter_map(|(_, event)| event.text.as_deref()));
            after = *last;
        }
        let (project, base) = (held.source.project.clone(), held.build.snapshot.base.clone());
        blocking(move || {
            let left_out = project.mirror.left_out(&base)?.into_iter();
            let mut lines = String::new();
            for (path, why) in left_out.filter(|(path, _)| mentions(&output, path)).take(10) {
                let _ = match why {
                    Omission::Hidden | Omission::PrivateKey => write!(
                        lines,
                        "\nThe failure mentions {path}, which is hidden from builds. Give them a harmless stand-in \
                         under `[preview.files]`, or show it to authors with `!{path}` in `policy.hidden`."
                    ),
                    _ => write!(lines, "\nThe failure mentions {path}, which builds do not get: {why}."),
                };
            }
            Ok(lines)
        })
        .await
    }
}

/// Tools print a path from any folder, and an import often leaves out the extension.
fn mentions(output: &str, path: &str) -> bool {
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or(path);
    let in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let whole_name = output.match_indices(name).any(|(at, _)| {
        let (before, after) = (&output[..at], &output[at + name.len()..]);
        let longer = after.trim_prefix('.').starts_with(in_name);
        !longer && !before.ends_with(|character| in_name(character) || character == '.')
    });
    let stem = name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty());
    let imported =
        stem.is_some_and(|stem| ['"', '\''].iter().any(|quote| output.contains(&format!("/{stem}{quote}"))));
    // Every stack trace runs through the dependency layer, which stands in for this one.
    name != "node_modules" && (whole_name || imported)
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_name_counts_only_when_it_stands_whole() {
        assert!(mentions("ENOENT: open '/work/certs/dev.pem'", "certs/dev.pem"));
        assert!(mentions("could not read .env.", ".env"));
        assert!(mentions("Could not resolve \"./config/keys\"", "src/config/keys.ts"));
        assert!(mentions("Could not resolve '../secrets/api.json'", "secrets"));
        assert!(!mentions("process.env is undefined", ".env"));
        assert!(!mentions("could not read .env.local", ".env"));
        assert!(!mentions("at /work/node_modules/vite/index.js", "node_modules"));
    }
}
