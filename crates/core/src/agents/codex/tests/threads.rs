//! Threads that span files, and files that come and go.

use std::fs;

use super::*;

fn based(id: &str, base: &str, cut: usize) -> Line {
    header(id, json!({"history_base": {"thread_id": base, "end_ordinal_exclusive": cut}}))
}

/// Thread A: "one", "two" and "three", then segment B, which takes back "three" and adds "four" and "five".
fn rewound_once() -> Sandbox {
    let sandbox = Sandbox::default();
    write(&sandbox, A, Some(0), &[header(A, json!({})), asked("one"), asked("two"), asked("three")]);
    write(&sandbox, &format!("{A}_{B}"), Some(3), &[based(A, A, 3), asked("four"), asked("five")]);
    sandbox
}

#[test]
fn a_second_rewind_may_cut_the_segment_or_go_back_past_it() {
    let cases = [
        (B, 5, vec!["one", "two", "four", "six"], vec!["three", "five"]),
        (A, 2, vec!["one", "six"], vec!["two", "three", "four", "five"]),
    ];
    for (base, cut, kept, rewound) in cases {
        let sandbox = rewound_once();
        let before = source(&*store(&sandbox), A);
        write(&sandbox, &format!("{A}_{C}"), Some(cut), &[based(A, base, cut), asked("six")]);
        let after = store(&sandbox).list(&mut Vec::new()).unwrap();
        assert_eq!((after.len(), &after[0].key), (1, &before.key));
        assert_ne!(after[0].fingerprint, before.fingerprint);
        let transcript = read(&sandbox, A).transcript;
        assert_eq!((prompts(&transcript.turns), prompts(&transcript.rewound)), (kept, rewound));
    }
}

#[test]
fn a_fork_holds_what_it_inherited_and_nothing_later() {
    let sandbox = rewound_once();
    write(&sandbox, C, Some(5), &[based(C, B, 5), asked("own")]);
    let fork = read(&sandbox, C).transcript;
    assert_eq!((prompts(&fork.turns), fork.rewound.len()), (vec!["one", "two", "four", "own"], 0));
}

#[test]
fn a_missing_base_costs_only_its_part() {
    let sandbox = Sandbox::with("codex");
    fs::remove_file(file_of(&sandbox, FORKED)).unwrap();
    let (fork, problems) = read_with_problems(&sandbox, FORK);
    assert_eq!(prompts(&fork.unwrap().transcript.turns), ["What about the axolotl variant?"]);
    assert!(matches!(&problems[..], [only] if only.detail.contains(FORKED)), "{problems:?}");
}

#[test]
fn a_circle_of_bases_is_read_once() {
    let sandbox = Sandbox::default();
    write(&sandbox, A, Some(0), &[based(A, B, 9), asked("one")]);
    write(&sandbox, B, Some(2), &[based(B, A, 2), asked("two")]);
    let (session, problems) = read_with_problems(&sandbox, B);
    assert_eq!(prompts(&session.unwrap().transcript.turns), ["one", "two"]);
    assert_eq!(kinds(&problems), [ProblemKind::Damaged]);
}

#[test]
fn an_empty_segment_takes_nothing_back() {
    let sandbox = rewound_once();
    write(&sandbox, &format!("{A}_{C}"), None, &[]);
    assert_eq!(prompts(&read(&sandbox, A).transcript.turns), ["one", "two", "four", "five"]);
}

#[test]
fn a_broken_header_costs_nothing_else() {
    for (id, file) in [(REWOUND, "15-12-42"), (REWOUND, "15-12-57"), (LEGACY, LEGACY)] {
        let sandbox = Sandbox::with("codex");
        let (before, file) = (read(&sandbox, id), file_of(&sandbox, file));
        fs::write(&file, &fs::read(&file).unwrap()[40..]).unwrap();
        let (after, problems) = read_with_problems(&sandbox, id);
        assert_eq!((after, kinds(&problems)), (Some(before), vec![ProblemKind::Damaged]));
    }
}

#[test]
fn the_directory_is_the_last_one_chosen() {
    let chosen = |cwd| event(json!({"type": "thread_settings_applied", "thread_settings": {"cwd": cwd}}));
    let sandbox = rewound_once();
    write(&sandbox, A, Some(0), &[header(A, json!({})), chosen("/first"), chosen("/moved")]);
    assert_eq!(read(&sandbox, A).dir.unwrap(), PathBuf::from("/moved"));
}

#[test]
fn a_thread_is_followed_when_it_is_unpacked_archived_or_deleted() {
    let sandbox = Sandbox::with("codex");
    let store = store(&sandbox);
    let key = source(&*store, PACKED).key;
    let reread =
        || store.read(&key, Detail::Prose, &mut Vec::new()).unwrap().map(|s| (s.transcript.turns.len(), s.precedence));
    let (packed, plain) = (file_of(&sandbox, PACKED), sandbox.path(".codex").join(&key));

    fs::write(&plain, "").unwrap();
    assert_eq!(read(&sandbox, PACKED).transcript.turns.len(), 1, "an unpacking that has just begun");
    sandbox.append(&plain, zstd::decode_all(&fs::read(&packed).unwrap()[..]).unwrap());
    sandbox.append(&plain, json!({"type": "event_msg", "payload": asked("more").1}).to_string());
    assert_eq!(store.list(&mut Vec::new()).unwrap().len(), 8);
    assert_eq!((source(&*store, PACKED).key, reread()), (key.clone(), Some((2, 2))));

    let archived = sandbox.path(".codex/archived_sessions").join(plain.file_name().unwrap());
    fs::remove_file(packed).unwrap();
    fs::rename(plain, &archived).unwrap();
    assert_eq!(reread(), Some((2, 1)));
    fs::remove_file(archived).unwrap();
    assert_eq!(reread(), None);
}

#[test]
fn a_renamed_copy_keeps_its_id_and_yields_to_the_original() {
    let sandbox = Sandbox::with("codex");
    let file = file_of(&sandbox, LEGACY);
    fs::copy(&file, file.with_file_name("rollout-说明 (copy).jsonl")).unwrap();
    let (copy, original) = (read(&sandbox, "(copy)"), read(&sandbox, LEGACY));
    assert_eq!(copy.id, LEGACY);
    assert!(copy.precedence < original.precedence);
}

#[test]
fn a_subagent_leaves_out_the_copy_of_its_parent_s_lines() {
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": A}}});
    let turn = |id| event(json!({"type": "task_started", "turn_id": id}));
    let lines =
        [header(A, json!({})), turn(A), twin("user", "parent's"), twin("assistant", "too"), turn(C), answered("own")];
    for (ordinal, start) in [(Some(0), json!(5)), (None, json!(null))] {
        let sandbox = Sandbox::default();
        let own = header(B, json!({"source": source, "forked_from_id": A, "subagent_history_start_ordinal": start}));
        write(&sandbox, B, ordinal, &[&[own], &lines[..]].concat());
        let run = read(&sandbox, B);
        assert!(run.is_subagent());
        assert_eq!((run.id.as_str(), run.parent.unwrap().id.as_str()), (B, A));
        assert_eq!((run.transcript.turns.len(), said(&run.transcript.opening).as_str()), (0, "own"));
    }
}

#[test]
fn a_legacy_fork_keeps_its_copy_and_its_own_id() {
    let sandbox = Sandbox::default();
    write(
        &sandbox,
        B,
        None,
        &[header(B, json!({"forked_from_id": A})), header(A, json!({})), asked("one"), asked("two")],
    );
    let fork = read(&sandbox, B);
    assert_eq!((fork.id.as_str(), prompts(&fork.transcript.turns)), (B, vec!["one", "two"]));
}

#[test]
fn unknown_layouts_are_reported_and_read_as_far_as_they_go() {
    let sandbox = Sandbox::default();
    write(&sandbox, A, None, &[header(A, json!({"history_mode": "woven"})), asked("one")]);
    write(&sandbox, B, None, &[header(B, json!({})), ("utterance", json!({"text": "two"}))]);
    write(&sandbox, C, None, &[("utterance", json!({"text": "three"}))]);
    for (id, turns) in [(A, Some(1)), (B, Some(0)), (C, None)] {
        let (session, problems) = read_with_problems(&sandbox, id);
        assert_eq!(session.map(|session| session.transcript.turns.len()), turns);
        assert_eq!(kinds(&problems), [ProblemKind::UnknownLayout]);
    }
    for name in ["rollout-x.jsonl.gz", "rollout-x.jsonl.zst.tmp", ".DS_Store"] {
        sandbox.write(format!(".codex/sessions/{name}"), "?");
    }
    let mut problems = Vec::new();
    assert_eq!(store(&sandbox).list(&mut problems).unwrap().len(), 3);
    assert_eq!(kinds(&problems), [ProblemKind::UnknownLayout]);
}

#[test]
fn the_time_is_the_newest_recorded_or_else_the_file_s() {
    let sandbox = Sandbox::default();
    let file = write(&sandbox, A, None, &[asked("one")]);
    sandbox.append(&file, r#"{"timestamp":"2020-01-01T00:00:00Z","type":"world_state","payload":{}}"#);
    assert_eq!(read(&sandbox, A).updated_at.to_string(), "2027-01-02T10:00:00Z");
    sandbox.write(&file, json!({"timestamp": 5, "type": "event_msg", "payload": asked("one").1}).to_string());
    assert_eq!(read(&sandbox, A).updated_at, file.metadata().unwrap().modified().unwrap().try_into().unwrap());
}
