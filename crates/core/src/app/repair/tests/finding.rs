//! Where a project went, and whether that is certain.

use super::*;

/// `code/shop` with a session in it and one in `src`, beside another project, as rethread has seen them.
fn shop(origin: Option<&str>) -> Home {
    let home = Home::default();
    home.repository("code/shop", origin);
    home.repository("code/blog", None);
    home.write("code/shop/src/main.py", "");
    home.chat("top", "code/shop");
    home.chat("below", "code/shop/src");
    home.app();
    home
}

/// A Codex session in a repository that rethread has never seen.
fn codex_chat(home: &Home, dir: &str, commit: &str) -> &'static str {
    const ID: &str = "01900000-0000-7000-8000-000000000001";
    let time = "2020-01-01T10:00:00Z";
    let payload = serde_json::json!({"id": ID, "timestamp": time, "cwd": home.path(dir), "source": "cli",
        "git": {"commit_hash": commit}});
    let header = serde_json::json!({"timestamp": time, "type": "session_meta", "payload": payload});
    let prompt = serde_json::json!({"timestamp": time, "type": "event_msg",
        "payload": {"type": "user_message", "message": "alpaca"}});
    home.write(
        format!(".codex/sessions/2020/01/01/rollout-2020-01-01T10-00-00-{ID}.jsonl"),
        format!("{header}\n{prompt}\n"),
    );
    ID
}

#[test]
fn a_folder_is_followed_far_into_the_home_with_its_sub_folders() {
    let home = shop(None);
    home.rename("code/shop", "a/b/c/d/store");
    let lost = home.lost();
    assert_eq!(lost.len(), 2);
    assert!(lost.iter().all(|it| it.kind == FindingKind::MissingDirectory && it.message == lost[0].message));
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("top", "a/b/c/d/store"), ("below", "a/b/c/d/store/src")]);
    assert_eq!(home.lost(), []);
}

#[test]
fn a_session_whose_sub_folder_is_gone_goes_to_the_checkout() {
    let home = Home::default();
    home.repository("code/shop", None);
    home.folder("code/shop/src/old");
    home.chat("below", "code/shop/src/old");
    home.app();
    home.remove("code/shop/src/old");
    home.assert_guess("code/shop/src/old", "code/shop/src", "nearest folder");
    home.rename("code/shop", "code/store");
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("below", "code/store/src")]);
}

#[test]
fn a_renamed_parent_takes_every_project_and_worktree() {
    let home = shop(ORIGIN);
    home.git("code/shop", "worktree add ../fix");
    home.folder("code/notes");
    home.chat("fix", "code/fix");
    home.chat("notes", "code/notes");
    home.app();
    home.rename("code", "work");
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("top", "work/shop"), ("below", "work/shop/src"), ("fix", "work/fix"), ("notes", "work/notes")]);
    assert_eq!(home.app().history().unwrap().len(), 1);
}

#[test]
fn a_repository_that_was_copied_away_is_known_by_its_history() {
    let home = shop(None);
    home.copy("code/shop", "disk/store");
    home.remove("code/shop");
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("top", "disk/store"), ("below", "disk/store/src")]);
}

#[test]
fn git_init_and_an_origin_that_come_later_are_remembered() {
    let home = Home::default();
    home.folder("code/shop");
    home.chat("top", "code/shop");
    for step in ["init", "commit --allow-empty -m first", "remote add origin https://me:hunter2@example.com/acme/shop"]
    {
        home.app();
        home.git("code/shop", step);
    }
    home.app();
    assert_eq!(home.holders("hunter2"), [home.path("code/shop/.git/config")]);
    home.remove("code/shop");
    home.repository("code/fresh", ORIGIN);
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("top", "code/fresh")]);
}

#[test]
fn two_clones_make_a_guess() {
    let home = shop(ORIGIN);
    home.copy("code/shop", "one/store");
    home.copy("code/shop", "two/shop");
    home.remove("code/shop");
    home.assert_guess("code/shop", "two/shop", "one of several");
}

#[test]
fn a_clone_that_was_there_all_along_is_a_guess() {
    let home = Home::default();
    home.repository("code/shop", ORIGIN);
    home.copy("code/shop", "code/review");
    home.chat("top", "code/shop");
    home.app();
    home.remove("code/shop");
    home.assert_guess("code/shop", "code/review", "another checkout");
}

#[test]
fn a_removed_worktree_is_a_guess_at_its_clone() {
    let home = shop(None);
    home.git("code/shop", "worktree add ../fix");
    home.chat("fix", "code/fix");
    home.app();
    home.git("code/shop", "worktree remove ../fix");
    home.assert_guess("code/fix", "code/shop", "another checkout");
}

#[test]
fn a_drive_that_may_be_unmounted_and_a_fork_make_guesses() {
    let home = shop(ORIGIN);
    home.copy("code/shop", "disk/store");
    home.remove("code/shop");
    home.remove("code/blog");
    home.assert_guess("code/shop", "disk/store", "unmounted");
    home.folder("code/blog");
    home.git("disk/store", "remote set-url origin git@example.com:other/shop.git");
    home.assert_guess("code/shop", "disk/store", "another origin");
}

#[test]
fn a_namesake_is_applied_only_when_confirmed() {
    let home = Home::default();
    home.chat("top", "old/My_Tools");
    home.chat("below", "old/My_Tools/bin");
    home.folder("new/my-tools/bin");
    home.folder(".gemini/history/My_Tools/bin");
    home.assert_guess("old/My_Tools", "new/my-tools", "the same name");
    let (mut app, mut questions) = (home.app(), 0);
    let examination = app.examine(Scope::Projects, NO_PROBE, None).unwrap();
    let agree = |_: &_, _: &_| {
        questions += 1;
        true
    };
    let repair = app.plan_repair(examination, agree, NO_PROBE).unwrap();
    assert_eq!((questions, repair.left), (1, vec![]));
    app.apply(&repair.plan).unwrap();
    home.assert_dirs(&[("top", "new/my-tools"), ("below", "new/my-tools/bin")]);
}

#[test]
fn the_sessions_files_make_a_guess() {
    let home = Home::default();
    let journal = home.kiro("top", home.path("code/shop"), &[("alpaca", "Done.")]);
    let call = serde_json::json!({"toolUseId": "1", "name": "write", "input": {"path": "cart/basket.py"}});
    let data = serde_json::json!({"content": [{"kind": "toolUse", "data": call}]});
    home.append(
        journal,
        format!("{}\n", serde_json::json!({"version": "v1", "kind": "AssistantMessage", "data": data})),
    );
    home.write("code/store/cart/basket.py", "");
    home.folder("code/blog/cart");
    home.assert_guess("code/shop", "code/store", "files");
}

#[test]
fn a_project_in_the_bin_was_deleted_and_not_moved() {
    let home = shop(None);
    home.rename("code/shop", ".local/share/Trash/files/shop");
    let left = home.relink();
    assert_eq!(left.len(), 2);
    assert!(left.iter().all(|it| it.fix == Fix::RelinkByHand { old: home.path("code/shop"), new: None }));
}

#[test]
fn what_one_agent_recorded_brings_back_the_sessions_of_all() {
    let home = Home::default();
    home.repository("code/store", None);
    home.folder("code/store/src");
    let codex = codex_chat(&home, "code/shop/src", &home.git("code/store", "rev-parse HEAD"));
    home.chat("top", "code/shop");
    home.chat("unrelated", "code/wiki");
    assert_eq!(home.relink().len(), 1);
    home.assert_dirs(&[(codex, "code/store/src"), ("top", "code/store"), ("unrelated", "code/wiki")]);
}

#[test]
fn a_recorded_repository_that_was_in_use_at_the_same_time_is_a_guess() {
    let home = Home::default();
    home.repository("code/review", None);
    codex_chat(&home, "code/shop", &home.git("code/review", "rev-parse HEAD"));
    home.chat_at("earlier", "code/review", "2019-01-01T10:00:00Z".parse().unwrap());
    home.assert_guess("code/shop", "code/review", "another checkout");
}

#[test]
fn only_the_earlier_sessions_leave_a_path_that_another_project_has_taken() {
    let home = shop(None);
    home.rename("code/shop", "code/store");
    home.repository("code/other", None);
    home.rename("code/other", "code/shop");
    next_tick();
    home.chat_at("later", "code/shop", jiff::Timestamp::now());
    assert!(home.lost().iter().any(|finding| finding.kind == FindingKind::WrongProject));
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("top", "code/store"), ("below", "code/store/src"), ("later", "code/shop")]);
}

#[test]
fn two_projects_that_swapped_names_are_relinked_once() {
    let home = shop(None);
    home.chat("blog", "code/blog");
    home.app();
    for (from, to) in [("code/shop", "code/x"), ("code/blog", "code/shop"), ("code/x", "code/blog")] {
        home.rename(from, to);
    }
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("top", "code/blog"), ("below", "code/blog/src"), ("blog", "code/shop")]);
    assert_eq!(home.lost(), []);
}

#[test]
fn sessions_stay_with_a_fresh_clone_or_a_copy_at_their_path() {
    let home = shop(None);
    home.write("notes/today.md", "");
    home.chat("notes", "notes");
    home.app();
    for folder in ["code/shop", "notes"] {
        home.rename(folder, &format!("{folder}.bak"));
        home.copy(&format!("{folder}.bak"), folder);
    }
    assert_eq!(home.lost(), []);
}

#[cfg(unix)]
#[test]
fn a_link_left_at_the_old_path_is_followed_but_one_that_was_always_there_is_fine() {
    let home = shop(None);
    std::os::unix::fs::symlink("code/blog", home.path("diary")).unwrap();
    home.chat("diary", "diary");
    home.rename("code/shop", "code/store");
    std::os::unix::fs::symlink("store", home.path("code/shop")).unwrap();
    assert_eq!(home.relink(), []);
    home.assert_dirs(&[("top", "code/store"), ("below", "code/store/src"), ("diary", "diary")]);
}

#[test]
fn remembering_writes_only_what_is_new_and_outlives_the_cache() {
    let home = shop(None);
    let remembered = home.contents(".local/share/rethread");
    home.write("code/shop/new-file", "");
    home.git("code/shop", "commit --allow-empty -m more");
    home.chat("more", "code/shop");
    home.app();
    assert_eq!(home.contents(".local/share/rethread"), remembered);
    home.remove(".cache");
    home.rename("code/shop", "code/store");
    assert_eq!(home.relink(), []);
}

#[test]
fn an_excluded_folder_is_forgotten_and_never_a_destination() {
    let home = shop(None);
    home.folder("client-secret");
    home.chat("secret", "client-secret");
    home.app();
    home.write(".config/rethread/config.toml", "[privacy]\nexclude_dirs = ['~/client-secret', '~/open/src']");
    home.rename("code/shop", "client-secret/shop");
    assert_eq!(home.relink().len(), 2);
    assert!(home.holders("client-secret").iter().all(|file| !file.starts_with(home.path(".local"))));
    home.folder("open/src");
    for new in ["client-secret/shop", "open"] {
        assert!(home.by_hand("code/shop", new).unwrap_err().to_string().contains("privacy"), "{new}");
    }
}
