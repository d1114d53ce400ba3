//! What builds get of Git LFS files.

use anteroom_schema::{Code, Digest};
use serde_json::json;

use crate::fixture::*;

fn pointer(content: &str) -> String {
    let sha256 = Digest::of(content);
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {}\n", content.len())
}

/// Puts `stored` where Git LFS would keep `content`.
fn store(fixture: &Fixture, content: &str, stored: &str) {
    let name = Digest::of(content).to_string();
    fixture.write(&format!("../lfs/objects/{}/{}/{name}", &name[..2], &name[2..4]), stored);
}

#[test]
fn builds_get_only_verified_content_that_a_base_points_to() {
    let (fixture, key) = (Fixture::new(), private_key());
    for (file, content, stored) in [
        ("here.png", "picture", Some("picture")),
        ("later.png", "pulled later", None),
        ("damaged.png", "sound", Some("wrong")),
        ("key.txt", &key, Some(&key)),
        (".env", "secret", Some("secret")),
    ] {
        fixture.write(file, pointer(content));
        stored.inspect(|stored| store(&fixture, content, stored));
    }
    fixture.sh("git config lfs.storage ../../lfs; save");
    fixture.base(&fixture.mirror());
    fixture.sh("echo 1 >n.md; save");
    let mirror = fixture.mirror();
    let job = fixture.job_on(&mirror, "").with(&[create("mine.png", &pointer("secret"))]);
    let built = |file: &str| {
        let file = &mirror.manifest(&job.base.tree).unwrap()[&path(file)];
        let content = job.repo.blob(&file.blob).unwrap();
        assert_eq!(content.len() as u64, file.size);
        String::from_utf8(content).unwrap()
    };
    let missing = || mirror.missing_lfs(&job.base).unwrap();
    assert_eq!([built("here.png"), built("key.txt")], ["picture".into(), pointer(&key)]);
    assert_eq!(missing(), ["damaged.png", "key.txt", "later.png"].map(path));
    store(&fixture, "pulled later", "pulled later");
    assert_eq!((built("later.png").as_str(), missing().len()), ("pulled later", 2));

    let mine = job.snapshot().changes().unwrap().remove(&path("mine.png")).flatten().unwrap();
    assert_eq!(job.repo.blob(&mine.blob).unwrap(), pointer("secret").as_bytes());
    for content in ["secret", &key] {
        let id = Digest::of(format!("lfs\0{}", Digest::of(content))).as_str().parse().unwrap();
        assert_eq!(job.repo.blob(&id).unwrap_err().code, Code::NotFound);
    }
}

#[test]
fn content_past_the_limit_stays_a_pointer() {
    let fixture = Fixture::new();
    for (file, content) in [("a.png", "a".repeat(600)), ("b.png", "b".repeat(600))] {
        fixture.write(file, pointer(&content));
        store(&fixture, &content, &content);
    }
    fixture.sh("save; mv ../lfs .git");
    let mirror = fixture.mirror();
    let base = mirror.update(&policy(json!({"limits": {"tree_bytes": 1000}})), &drop).unwrap();
    assert_eq!(mirror.missing_lfs(&base).unwrap(), [path("b.png")]);
}
