use std::fs;

use super::*;

/// The sessions are in `~/kiro-old`, which `KIRO_HOME` named on one run.
fn once_named() -> Sandbox {
    let sandbox = herd();
    fs::rename(sandbox.path(".kiro"), sandbox.path("kiro-old")).unwrap();
    try_open(Roots::under(&sandbox.home).with_var("KIRO_HOME", sandbox.path("kiro-old"))).unwrap();
    sandbox
}

#[test]
fn a_home_that_a_variable_once_named_outlives_the_cache_an_absence_and_a_move() {
    let sandbox = once_named();
    drop_cache(&sandbox);
    fs::rename(sandbox.path("kiro-old"), sandbox.path("away")).unwrap();
    assert!(open(&sandbox).is_empty() && open(&sandbox).is_empty());
    fs::rename(sandbox.path("away"), sandbox.path("kiro-old")).unwrap();
    assert_eq!(found(&mut open(&sandbox), "alpaca"), [ALPACA]);

    let moved = sandbox.home.with_file_name("moved");
    fs::rename(&sandbox.home, &moved).unwrap();
    let mut app = try_open(Roots::under(&moved)).unwrap();
    assert_eq!(found(&mut app, "alpaca"), [ALPACA]);
    let places: Vec<_> = app.places().into_iter().map(|(_, path)| path).filter(|it| it.ends_with("kiro-old")).collect();
    assert_eq!(places, [moved.join("kiro-old")]);
}

#[test]
fn an_emptied_home_is_forgotten() {
    let sandbox = once_named();
    sandbox.contents("kiro-old").keys().for_each(|file| fs::remove_file(file).unwrap());
    open(&sandbox);
    drop_cache(&sandbox);
    assert!(open(&sandbox).places().iter().all(|(_, path)| !path.ends_with("kiro-old")));
}

#[test]
fn a_home_that_is_taken_out_of_the_settings_is_forgotten() {
    let sandbox = once_named();
    sandbox.write(CONFIG, "homes.kiro = ['~/kiro-old']");
    assert!(!open(&sandbox).is_empty());
    sandbox.write(CONFIG, "");
    assert!(open(&sandbox).is_empty());
}
