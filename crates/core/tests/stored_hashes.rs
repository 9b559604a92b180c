//! Hashes that release 1 stored or sent to other machines. A failure here means that stored data no longer matches.

use rethread_core::privacy::{Redaction, Redactions};
use rethread_core::session::{Session, Step, Transcript, Turn};
use serde_json::json;

fn build_session(turns: &[(Option<&str>, &str)]) -> Session {
    let build_turn = |(id, animal): &(Option<&str>, &str)| Turn {
        id: id.map(str::to_owned),
        prompt: format!("Describe the {animal}."),
        steps: vec![Step::Text(format!("The {animal} is an animal."))],
        ..Turn::default()
    };
    let transcript = Transcript { turns: turns.iter().map(build_turn).collect(), ..Transcript::default() };
    Session { transcript, ..Session::default() }
}

#[test]
fn turn_ids_are_unchanged() {
    let session = build_session(&[(Some("1111-heron-Prompt"), "heron"), (None, "ibis"), (None, "ibis")]);
    assert_eq!(
        json!(session.turn_ids()),
        json!([5231483075712490540_u64, 16480544978650985418_u64, 71924023427579897_u64])
    );
    assert_eq!(session.transcript.turns[0].own_id(), Some(session.turn_ids()[0]));
}

#[test]
fn revision_is_unchanged() {
    assert_eq!(build_session(&[(None, "heron"), (None, "ibis")]).transcript.revision(), 11205653277593320336);
}

#[test]
fn redaction_rules_and_their_fingerprint_are_unchanged() {
    let session = build_session(&[(Some("2222-jackal-Prompt"), "jackal"), (Some("2222-koala-Prompt"), "koala")]);
    let rule = Redaction::of(&session, 1, session.turn_ids()[1]);
    assert_eq!(
        serde_json::to_string(&rule).unwrap(),
        r#"{"turn":{"id":3241746572708025269,"content":17563912896049117611,"has_twin":false,"takes_title":false}}"#
    );
    let mut redactions = Redactions::default();
    redactions.extend([("parent".to_owned(), rule), ("child".to_owned(), Redaction::Run)]);
    let fingerprints = [
        redactions.fingerprint("unredacted", None),
        redactions.fingerprint("parent", None),
        redactions.fingerprint("child", Some(&"parent".to_owned())),
    ];
    assert_eq!(fingerprints, [3244421341483603138, 4018948827760578451, 9608850596720678143]);
}
