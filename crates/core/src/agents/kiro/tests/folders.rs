use super::*;
use crate::session::{Parent, Transcript};

const FOLDER: &str = ".kiro/sessions/bucket/sess_a";
const LIMITER: &str = "sess_c0000001-0000-4000-8000-c00000010000";

/// The records' ids are their positions, from "0".
fn with_payloads(payloads: &[Value]) -> Sandbox {
    let sandbox = Sandbox::default();
    let metadata =
        json!({"schemaVersion": "1.4.0", "dataModelVersion": 1, "title": "New Session", "workspacePaths": ["/p"]});
    sandbox.write(format!("{FOLDER}/session.json"), metadata.to_string());
    let records = payloads.iter().enumerate().map(|(id, payload)| json!({"id": id.to_string(), "payload": payload}));
    sandbox.write(format!("{FOLDER}/messages.jsonl"), lines(&Vec::from_iter(records)));
    sandbox
}

fn user(text: &str) -> Value {
    json!({"type": "user", "content": text})
}

fn revert(id: &str) -> Value {
    json!({"type": "tombstone", "kind": "checkpoint_revert", "effectiveFromMessageId": id})
}

fn output_citing(path: &str) -> [Value; 3] {
    let result = json!({"type": "tool_result", "toolCallId": "t", "content": format!("Saved to {path}.")});
    [user("one"), json!({"type": "tool_call", "toolCallId": "t", "toolName": "execute_bash"}), result]
}

#[test]
fn a_rewind_withdraws_turns_and_a_summary_does_not() {
    let (_sandbox, roots) = fixture();
    let (found, _) = scan(&roots, Detail::Prose);
    let Transcript { turns, rewound, summaries, .. } = &found[LIMITER].session.transcript;
    assert_eq!((turns.len(), prompts(rewound)), (3, vec!["Switch it to Redis"]));
    assert_eq!(summaries, &["Summary: a rate limiter replaced the throttle."]);
    assert_eq!(turns[1].reply(), "Removed.");
}

#[test]
fn rewinds_may_overlap_or_point_nowhere() {
    let payloads = [user("a"), user("b"), user("c"), revert("1"), user("d"), revert("2"), revert("none"), user("e")];
    let Transcript { turns, rewound, .. } = only(&with_payloads(&payloads), &[]).transcript;
    assert_eq!((prompts(&turns), prompts(&rewound)), (vec!["a", "e"], vec!["b", "c", "d"]));
}

#[test]
fn content_may_be_parts_and_the_placeholder_is_no_title() {
    let parts =
        json!({"type": "user", "content": [{"text": "one"}, {"type": "image", "data": "iVBOR"}, 4, "two"], "_meta": 1});
    let reply = json!({"type": "assistant", "operationType": "Print", "content": "1"});
    let session = only(&with_payloads(&[parts, reply]), &[]);
    let turns = &session.transcript.turns;
    assert_eq!((prompts(turns), turns[0].reply(), session.title), (vec!["one\ntwo"], "1".into(), None));
}

#[test]
fn a_denied_call_touches_no_file() {
    let write = |path, status| json!({"type": "tool_call", "toolName": "new_tool", "filePath": path, "status": status});
    let session = only(&with_payloads(&[user("one"), write("a", "denied"), write("b", "completed")]), &[]);
    assert_eq!(session.files(), BTreeSet::from(["/p/b".into()]));
}

#[test]
fn runs_and_copies_name_their_parent() {
    let (_sandbox, roots) = fixture();
    let (found, _) = scan(&roots, Detail::Prose);
    let run = &found[&format!("98d2e4fc-8160-4fa8-8170-b10d26c3b29d.{LIMITER}")].session;
    assert_eq!(run.parent, Some(Parent { id: LIMITER.into(), relation: Relation::Subagent }));
    assert_eq!(run.dir, found[LIMITER].session.dir);
    assert_eq!(
        (prompts(&run.transcript.turns), run.transcript.turns[0].reply()),
        (vec!["Review limit.js"], "Looks right.".into())
    );
    let copy = &found["cli_b0000001-0000-4000-8000-b00000010000_uHORXqEL"].session;
    assert_eq!(copy.parent.as_ref().unwrap().relation, Relation::Copy);
}

#[test]
fn saved_output_is_read_from_the_sessions_own_folder_only() {
    for (cited, is_read) in [
        ("/old/home/sess_a/tool-outputs/big.txt", true),
        (r"C:\old\sess_a\tool-outputs\big.txt", true),
        ("tool-outputs/../outside.txt", false),
    ] {
        let sandbox = with_payloads(&output_citing(cited));
        sandbox.write(format!("{FOLDER}/tool-outputs/big.txt"), "walrus");
        sandbox.write(format!("{FOLDER}/outside.txt"), "walrus");
        assert_eq!(holds(&only(&sandbox, &[]), "walrus"), is_read, "{cited}");
        assert!(!holds(&scan(&Roots::under(&sandbox.home), Detail::Prose).0["sess_a"].session, "walrus"));
    }
}

#[cfg(unix)]
#[test]
fn a_link_does_not_lead_out_of_the_folder() {
    let sandbox = with_payloads(&output_citing("tool-outputs/big.txt"));
    let link = sandbox.folder(format!("{FOLDER}/tool-outputs")).join("big.txt");
    std::os::unix::fs::symlink(sandbox.write("elsewhere.txt", "walrus"), link).unwrap();
    assert!(!holds(&only(&sandbox, &[]), "walrus"));
}

#[test]
fn an_unknown_layout_is_reported_and_the_rest_is_read() {
    for (file, content) in [
        ("sess_a/session.json", json!({"schemaVersion": "10.0.0"})),
        ("sess_a/session.json", json!({"dataModelVersion": 2})),
        ("sess_b/events.jsonl", json!({})),
        ("sess_b.jsonl", json!({})),
    ] {
        let sandbox = with_payloads(&[user("one")]);
        sandbox.write(format!(".kiro/sessions/bucket/{file}"), content.to_string());
        assert_eq!(prompts(&only(&sandbox, &[ProblemKind::UnknownLayout]).transcript.turns), ["one"]);
    }
}

#[test]
fn messages_outlive_their_metadata_and_a_damaged_neighbour() {
    let sandbox = with_payloads(&[user("one"), json!(null), json!({"content": "x"}), user("two")]);
    std::fs::remove_file(sandbox.path(format!("{FOLDER}/session.json"))).unwrap();
    assert_eq!(prompts(&only(&sandbox, &[ProblemKind::Damaged]).transcript.turns), ["one", "two"]);
}
