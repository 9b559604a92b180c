//! The stage that calls an LLM.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use rethread_core::listing::Listed;
use rethread_core::settings::LlmProvider;
use rethread_core::text::counted;
use rethread_core::{EnrichmentJob, UNASKED_CALLS};

use super::Run;
use crate::commands::changing::{ask, can_ask};
use crate::runner;

/// After this many in a row, the fault is the provider's and not a session's.
const MOST_FAILURES: usize = 3;

#[derive(Default)]
struct Share {
    sessions: Vec<Listed>,
    calls: usize,
}

pub fn stage(run: &mut Run<'_>) -> Result<()> {
    match run.shift.is_background() {
        true if run.app.settings().llm.auto_enrich => unasked(run),
        false if !run.args.local => asked(run),
        _ => Ok(()),
    }
}

fn unasked(run: &mut Run<'_>) -> Result<()> {
    let mut calls = 0;
    for session in run.app.to_enrich(&[], false)? {
        if calls >= UNASKED_CALLS || run.shift.is_over() {
            break;
        }
        if let Some(job) = run.app.prepare_auto_enrichment(&session.full_id, UNASKED_CALLS - calls)? {
            calls += job.calls();
            carry_out(run, job)?;
        }
    }
    Ok(())
}

fn asked(run: &mut Run<'_>) -> Result<()> {
    let shares = plan(run)?;
    for (provider, Share { sessions, calls }) in &shares {
        let (sessions, calls) = (counted(sessions.len(), "session"), counted(*calls, "call"));
        run.console.note(&format!("{sessions} will be sent to {provider}, in {calls}."));
    }
    let calls: usize = shares.values().map(|share| share.calls).sum();
    if calls > UNASKED_CALLS && !run.args.yes && !(can_ask() && ask(&format!("Make {calls} LLM calls?"))?) {
        bail!("no LLM was called; add --yes to make {calls} calls, or name the sessions");
    }
    for (provider, share) in shares {
        let mut failures = 0;
        for (done, session) in share.sessions.iter().enumerate() {
            if failures == MOST_FAILURES {
                let left = counted(share.sessions.len() - done, "session");
                run.console
                    .note(&format!("{provider} failed {failures} times in a row, and is not sent the last {left}."));
                break;
            }
            let job = run.app.prepare_enrichment(&session.full_id, run.args.feedback.as_deref());
            match job.and_then(|job| carry_out(run, job)) {
                Ok(named) => {
                    run.console.note(&format!("[{}/{}] {}  {}", done + 1, share.sessions.len(), named.id, named.name));
                    failures = 0;
                }
                Err(error) => {
                    report(run, session, error);
                    failures += 1;
                }
            }
        }
    }
    Ok(())
}

/// The sessions by provider. Each is read again when its turn comes, so that a long history is never all in memory.
fn plan(run: &mut Run<'_>) -> Result<BTreeMap<String, Share>> {
    let feedback = run.args.feedback.as_deref();
    let (mut shares, mut without) = (BTreeMap::<_, Share>::new(), 0);
    for session in run.app.to_enrich(&run.args.ids, run.args.force || feedback.is_some())? {
        match run.app.prepare_enrichment(&session.full_id, feedback) {
            Ok(job) => {
                let share = shares.entry(job.llm.to_string()).or_default();
                share.calls += job.calls();
                share.sessions.push(session);
            }
            Err(rethread_core::Error::NoLlm(_)) if feedback.is_none() => without += 1,
            Err(error) => report(run, &session, error),
        }
    }
    if without > 0 && run.app.settings().llm.provider != LlmProvider::None {
        let (sessions, program) = (counted(without, "session"), run.console.program());
        run.console
            .note(&format!("No LLM is installed for {sessions}. `{program} config llm.provider NAME` names one."));
    }
    Ok(shares)
}

fn carry_out(run: &mut Run<'_>, job: EnrichmentJob) -> rethread_core::Result<Listed> {
    let enriched = run.app.finish_enrichment(job.run(&runner::run))?;
    run.report.enriched += 1;
    Ok(enriched)
}

fn report(run: &Run<'_>, session: &Listed, error: rethread_core::Error) {
    run.console.fail(&anyhow!(error).context(format!("session {} is left as it was", session.id)));
    run.console.leave_to_user();
}
