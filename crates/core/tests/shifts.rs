//! Slow work beside other runs, through the facade.

use rethread_core::{Clock, EmbedOptions, MeaningGap, Rethread, Roots};
use rethread_sandbox::Sandbox;

const CONFIG: &str = ".config/rethread/config.toml";
const TOY: &str = "[semantic]\nmodel = '~/model'\n";
const SPEED: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const DOCKER: &str = "bbbbbbbb-0000-4000-8000-000000000002";

fn home() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.toy_model("model");
    sandbox.write(CONFIG, TOY);
    sandbox.kiro(SPEED, "/shop", &[("slow", "seconds")]);
    sandbox.kiro(DOCKER, "/infra", &[("docker", "image")]);
    sandbox
}

fn refreshed(roots: Roots) -> Rethread {
    let mut app = Rethread::open(roots, Clock::System).unwrap();
    app.refresh().unwrap();
    app
}

fn open(sandbox: &Sandbox) -> Rethread {
    refreshed(Roots::under(&sandbox.home))
}

fn embed(app: &mut Rethread, only: &[&str]) -> usize {
    let options = EmbedOptions { only: only.iter().map(|&id| id.to_owned()).collect(), force: false };
    app.embed(&app.shift().unwrap(), &options).unwrap().unwrap().texts
}

/// Runs `interruption` once a batch has begun, and returns the bytes of the vector file afterwards.
fn interrupted(sandbox: &Sandbox, interruption: impl Fn(&std::path::Path) + Send + Sync + 'static) -> usize {
    let (mut worker, home) = (open(sandbox), sandbox.home.clone());
    worker.observe(std::sync::Arc::new(move |progress| {
        if matches!(progress, rethread_core::progress::Progress::Embedding { .. }) {
            interruption(&home);
            refreshed(Roots::under(&home));
        }
    }));
    embed(&mut worker, &[]);
    std::fs::read(sandbox.path(".cache/rethread/vectors")).map_or(0, |bytes| bytes.len())
}

#[test]
fn a_batch_holds_no_lock_and_is_not_committed_for_sessions_that_went_meanwhile() {
    let both = interrupted(&home(), |_| {});
    let one = interrupted(&home(), |home| {
        for extension in ["json", "jsonl"] {
            std::fs::remove_file(home.join(format!(".kiro/sessions/cli/{DOCKER}.{extension}"))).unwrap();
        }
    });
    let excluded = interrupted(&home(), |home| {
        std::fs::write(home.join(CONFIG), format!("{TOY}[privacy]\nexclude_dirs = ['/infra']")).unwrap();
    });
    assert!(both > one && one > 0 && excluded == 0, "{both} {one} {excluded}");
}

#[test]
fn the_worker_is_due_once_for_each_change_unless_it_is_off_or_running() {
    let sandbox = home();
    let mut app = open(&sandbox);
    assert_eq!([app.take_background_work(), app.take_background_work()], [true, false]);
    assert!(!open(&sandbox).take_background_work());

    let is_due_after = |prompt: &str, roots: Roots| {
        sandbox.kiro(SPEED, "/shop", &[(prompt, "seconds")]);
        refreshed(roots).take_background_work()
    };
    let roots = Roots::under(&sandbox.home);
    assert!(!is_due_after("a", roots.clone().with_var("RETHREAD_BACKGROUND", "0")));
    let running = app.background_shift().unwrap();
    assert!(!is_due_after("bb", roots.clone()));
    drop(running);
    assert!(is_due_after("ccc", roots.clone()));
    sandbox.write(CONFIG, "background = false");
    assert!(!is_due_after("ddddd", roots));
}

#[test]
fn there_is_one_worker_and_it_gives_way_to_the_user() {
    let sandbox = home();
    let (mut worker, user) = (open(&sandbox), open(&sandbox));
    let shift = worker.background_shift().unwrap().unwrap();
    assert!(!shift.is_over() && user.background_shift().unwrap().is_none());
    let waiting = std::thread::spawn(move || user.shift().map(drop));
    while !shift.is_over() {
        std::thread::yield_now();
    }
    assert_eq!(worker.embed(&shift, &EmbedOptions::default()).unwrap().unwrap().texts, 0);
    assert_eq!(worker.index_tool_output(&shift).unwrap(), 0);
    drop(shift);
    waiting.join().unwrap().unwrap();
}

#[test]
fn each_gap_in_the_vectors_is_mentioned_once() {
    let sandbox = home();
    let mut app = open(&sandbox);
    let twice = |app: &Rethread| [app.unmentioned_meaning_gap(), app.unmentioned_meaning_gap()];
    assert_eq!(twice(&app), [Some(MeaningGap::NoVectors), None]);
    embed(&mut app, &[SPEED]);
    assert_eq!(twice(&app), [Some(MeaningGap::Partial { percent: 50 }), None]);
    embed(&mut app, &[]);
    assert_eq!(app.meaning_gap(), None);
    sandbox.write(CONFIG, "[semantic]\nmodel = 'none'");
    std::fs::remove_dir_all(sandbox.path(".cache")).unwrap();
    assert_eq!(open(&sandbox).meaning_gap(), None);
}
