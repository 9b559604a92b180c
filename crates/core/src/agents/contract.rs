//! What holds for every agent, tried on the demo's samples.

use std::fs;

use jiff::Timestamp;
use proptest::prelude::*;
use rethread_sandbox::{Sandbox, files_under};

use super::{ALL, Agent, Store};
use crate::demo;
use crate::problem::ProblemKind;
use crate::roots::Roots;
use crate::session::{Detail, Session};

fn stores(agent: &dyn Agent, sandbox: &Sandbox) -> Vec<Box<dyn Store>> {
    agent.places(&Roots::under(&sandbox.home)).iter().map(|place| agent.store(place).unwrap()).collect()
}

fn read_all(agent: &dyn Agent, sandbox: &Sandbox, detail: Detail) -> Vec<Session> {
    let read = |store: Box<dyn Store>| {
        let sources = store.list(&mut Vec::new()).unwrap_or_default();
        sources.iter().filter_map(|source| store.read(&source.key, detail, &mut Vec::new()).ok()?).collect::<Vec<_>>()
    };
    stores(agent, sandbox).into_iter().flat_map(read).collect()
}

#[test]
fn an_empty_home_has_only_absent_stores_and_stays_empty() {
    let sandbox = Sandbox::default();
    for store in ALL.into_iter().flat_map(|agent| stores(agent, &sandbox)) {
        assert_eq!(store.list(&mut Vec::new()).unwrap_err().kind, ProblemKind::Absent);
    }
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 0);
}

#[test]
fn samples_read_back_whole_and_prose_is_the_same_in_either_detail() {
    let (sandbox, now) = (Sandbox::default(), Timestamp::now());
    demo::write(&Roots::under(&sandbox.home), now).unwrap();
    let before = sandbox.agents_data();
    let essence = |session: &Session| {
        let turns: Vec<_> = session.transcript.turns.iter().map(|turn| (turn.prompt.clone(), turn.reply())).collect();
        let commands: Vec<_> = session.commands().map(str::to_owned).collect();
        (session.title.clone(), session.dir.clone(), session.updated_at, turns, commands, session.files())
    };
    for (name, sample) in demo::sessions(&sandbox.home, now) {
        for detail in [Detail::Prose, Detail::Full] {
            let read = read_all(super::named(&name).unwrap(), &sandbox, detail);
            assert_eq!(
                read.iter().find(|session| session.id == sample.id).map(essence),
                Some(essence(&sample)),
                "{name}"
            );
        }
    }
    assert_eq!(sandbox.agents_data(), before);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn damage_to_one_file_costs_no_other_session(pick: prop::sample::Index, at: prop::sample::Index, junk: Vec<u8>, cut: bool) {
        let sandbox = Sandbox::default();
        demo::write(&Roots::under(&sandbox.home), Timestamp::now()).unwrap();
        let all = || ALL.into_iter().flat_map(|agent| read_all(agent, &sandbox, Detail::Full)).map(|session| session.transcript).collect::<Vec<_>>();
        let before = all();
        let files = files_under(&sandbox.home);
        let mut content = fs::read(pick.get(&files)).unwrap();
        let at = at.index(content.len());
        content.splice(at..if cut { content.len() } else { at }, junk);
        fs::write(pick.get(&files), content).unwrap();
        let after = all();
        prop_assert!(before.iter().filter(|transcript| !after.contains(transcript)).count() <= 1);
    }
}
