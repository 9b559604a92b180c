//! Any choice of turns, written for any agent and read back, gives those turns.

use proptest::prelude::*;
use rethread_core::agents::{self, Agent};
use rethread_core::carry::Choice;
use rethread_core::privacy::Secrets;
use rethread_core::session::{Detail, Session, Step, ToolCall, Transcript, Turn, texts, tool_calls};
use rethread_core::{Carry, Clock, ResumeOptions, Rethread, Roots};
use rethread_sandbox::Sandbox;

const OLD_TITLE: &str = "Everything at once";
const PROMPTS: &[&str] = &["go on", "fix \"it\"\n\nnow", "数据库 🦙", "/etc/hosts is wrong", "<b>why</b> \\n"];

/// A prompt, how many commands follow, whether an answer does, and whether the turn is chosen.
type Shape = (&'static str, usize, bool, bool);

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    let shape = (prop::sample::select(PROMPTS), 0..3usize, prop::bool::weighted(0.8), any::<bool>());
    prop::collection::vec(shape, 1..7).prop_filter("nothing is chosen", |shapes| shapes.iter().any(|shape| shape.3))
}

fn word(turn: usize) -> String {
    format!("animal{turn}x")
}

fn turn(number: usize, &(prompt, commands, is_answered, _): &Shape) -> Turn {
    let word = word(number);
    let call = |nth| {
        let (command, output) = (Some(format!("feed {word} {nth}")), format!("fed {word} {nth}"));
        Step::Tool(ToolCall { name: "shell".into(), command, output, ..ToolCall::default() })
    };
    let answer = is_answered.then(|| Step::Text(format!("Done with {word}.")));
    Turn {
        prompt: format!("{prompt} {word}"),
        steps: (0..commands).map(call).chain(answer).collect(),
        ..Turn::default()
    }
}

fn carry(from: &dyn Agent, to: &'static dyn Agent, shapes: &[Shape]) {
    let (sandbox, now) = (Sandbox::default(), "2026-12-09T12:00:00Z".parse().unwrap());
    let roots = Roots::under(&sandbox.home);
    // opencode makes its own database.
    sandbox.load("opencode/opencode-1.19.5.sql");
    let id = if from.name() == "opencode" { "ses_0199aaaa0000" } else { "0199aaaa-0000-7000-8000-000000000001" };
    let turns = (1..).zip(shapes).map(|(number, shape)| turn(number, shape)).collect();
    let session = Session {
        id: id.into(),
        title: Some(OLD_TITLE.into()),
        dir: Some(sandbox.folder("farm")),
        updated_at: now,
        transcript: Transcript { turns, ..Transcript::default() },
        ..Session::default()
    };
    from.write_sample(&roots, &session).unwrap();
    let mut app = Rethread::open(roots, Clock::Fixed(now)).unwrap();
    app.refresh().unwrap();
    let original = app.read(id, Detail::Full, Secrets::Show).unwrap();
    assert_eq!(original.transcript.turns.len(), shapes.len());

    let (chosen, others): (Vec<_>, Vec<_>) = (1..=shapes.len()).partition(|number| shapes[number - 1].3);
    let typed = chosen.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    let carry = Carry { choice: Choice::Turns(typed.parse().unwrap()), agent: Some(to), ..Carry::default() };
    let options = ResumeOptions { trust_tools: false, args: &[], probe: &|_| None };
    let continuation = app.plan_continuation(id, &carry, &options).unwrap();
    let listed = app.carry_on(continuation, &options).unwrap().session;

    assert_eq!((listed.agent, listed.parent.as_deref(), listed.turns), (to.name(), Some(id), chosen.len()));
    let new = app.read(&listed.full_id, Detail::Full, Secrets::Show).unwrap();
    for (new, number) in new.transcript.turns.iter().zip(&chosen) {
        let old = &original.transcript.turns[number - 1];
        assert_eq!(new.prompt.trim(), old.prompt.trim());
        if from.name() == to.name() {
            assert_eq!(new.steps, old.steps);
        } else {
            let calls = tool_calls(&old.steps).flat_map(|call| [call.command.as_deref().unwrap(), &call.output]);
            assert!(calls.chain(texts(&old.steps)).all(|text| new.reply().contains(text)), "{new:?}");
            assert_eq!(tool_calls(&new.steps).count(), 0);
        }
    }
    let all = format!("{new:?} {}", listed.name);
    assert!(!all.contains(OLD_TITLE) && others.iter().all(|&number| !all.contains(&word(number))), "{all}");
    assert_eq!(*app.read(id, Detail::Full, Secrets::Show).unwrap(), *original);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, max_shrink_iters: 16, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn within_each_agent(shapes in shapes()) {
        agents::ALL.into_iter().for_each(|agent| carry(agent, agent, &shapes));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3, max_shrink_iters: 4, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn in_all_twenty_directions(shapes in shapes()) {
        for from in agents::ALL {
            agents::ALL.into_iter().filter(|&to| to != from).for_each(|to| carry(from, to, &shapes));
        }
    }
}
