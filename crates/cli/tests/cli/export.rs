use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use rethread_sandbox::{files_under, kiro_command};

use crate::user::User;

fn export(user: &User, args: &[&str]) -> Vec<PathBuf> {
    serde_json::from_value(user.json(&[&["export"], args].concat())).unwrap()
}

fn text(user: &User, args: &[&str]) -> String {
    fs::read_to_string(&export(user, args)[0]).unwrap()
}

#[test]
fn sessions_of_one_name_get_private_files_of_their_own_within_the_folder() {
    let user = User::default();
    for id in ["aB", "Ab", "a_b", "a-b"] {
        user.chat(id, "../../same");
    }
    let mut paths = export(&user, &["--all", "--dir", "out/new"]);
    assert_eq!(export(&user, &["--all", "--dir", "~/out/new"]), paths, "exporting again renews each file");
    paths.sort();
    assert_eq!((paths.len(), &paths), (4, &files_under(&user.path("out"))));
    assert!(paths.iter().all(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777 == 0o600));
}

#[test]
fn a_file_or_link_that_is_not_our_export_stays() {
    let user = User::default();
    user.chat("one", "Alpaca");
    let mine = user.write("alpaca-one.md", "mine");
    symlink(user.path("elsewhere"), user.path("alpaca-one-2.md")).unwrap();
    assert_eq!(export(&user, &["one", "one"]), [user.path("alpaca-one-3.md")]);
    assert_eq!((fs::read_to_string(mine).unwrap().as_str(), user.path("elsewhere").exists()), ("mine", false));
}

#[test]
fn tool_calls_are_folded_and_secrets_masked_unless_shown() {
    let user = User::default();
    let journal = user.chat("one", "Connect \u{202e}now\x1b[31m");
    user.append(journal, kiro_command("cat .env", "```\n</pre></details>postgres://app:hunter2hunter2@db"));
    for format in ["md", "html"] {
        let page = text(&user, &["one", "--format", format]);
        assert!(page.contains("<details") && page.contains("$ cat .env") && page.contains("app:[secret]@db"), "{page}");
        assert!(!page.contains(['\u{202e}', '\x1b']) && !page.contains("hunter2"), "{page}");
        assert!(text(&user, &["one", "--format", format, "--show-secrets"]).contains("hunter2"));
    }
    assert!(text(&user, &["one"]).contains("\n````\n```\n</pre>"));
    assert!(text(&user, &["one", "--format", "html"]).contains("&lt;/pre&gt;"));
    assert!(user.exits(0, &["export", "one"]).stderr.contains("Masked 1 secret"));
}

#[test]
fn topics_are_the_contents() {
    let user = User::default();
    let out = user.path("out");
    let topics = user.json(&["demo", "show", "7c1e4b52"])["topics"].clone();
    let page = fs::read_to_string(
        user.json(&["demo", "export", "7c1e4b52", "--format", "html", "--dir", out.to_str().unwrap()])[0]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let (title, first) = (topics[1]["title"].as_str().unwrap(), &topics[1]["turns"][0]);
    assert!(page.contains(&format!("<a href=\"#turn-{first}\">{title}</a>")), "{page}");
    assert!(page.contains(&format!("id=\"turn-{first}\"")));
}

#[test]
fn all_takes_the_filters_and_a_wrong_request_writes_nothing() {
    let user = User::default();
    user.kiro("one", "/farm", &[("alpaca", "yes")]);
    user.kiro("two", "/plains", &[("bison", "no")]);
    user.exits(1, &["export", "one", "three", "--dir", "out"]);
    user.exits(2, &["export", "--dir", "out"]);
    user.exits(2, &["export", "one", "--tag", "wool", "--dir", "out"]);
    assert!(export(&user, &["--all", "--tag", "wool", "--dir", "out"]).is_empty() && !user.path("out").exists());
    assert_eq!(export(&user, &["--all", "--project", "plains"]), [user.path("bison-two.md")]);
    user.exits(1, &["export", "--all", "--dir", "bison-two.md"]);
}

#[test]
fn a_session_that_cannot_be_read_does_not_hold_up_the_others() {
    let user = User::with("claude-code");
    user.chat("one", "alpaca");
    user.json(&["list"]);
    fs::rename(user.path(".claude"), user.path("unmounted")).unwrap();
    assert!(user.exits(3, &["export", "--all", "--dir", "out"]).stderr.contains("was not exported"));
    assert_eq!(files_under(&user.path("out")), [user.path("out/alpaca-one.md")]);
}
