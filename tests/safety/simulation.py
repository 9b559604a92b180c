"""Runs the steps of one seed, and checks the invariants after each."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import oracle
from .actions import agent_writes, clock, deletion, privacy, redaction, routine, versions
from .context import Context, NotApplicable
from .sandbox import DAY, Sandbox, Violation

Action = Callable[[Context], None]

# Each action with its relative frequency.
AGENT_ACTIONS: dict[Action, int] = {
    agent_writes.create_session: 9,
    agent_writes.extend_session: 7,
    agent_writes.truncate_log: 6,
    agent_writes.rewrite_log: 3,
    agent_writes.empty_log: 2,
    agent_writes.reuse_session_id: 3,
    agent_writes.expire_sessions: 5,
    agent_writes.remove_one_session: 3,
    agent_writes.remove_one_young_session: 2,
    agent_writes.remove_agent_sessions: 2,
}
USER_ACTIONS: dict[Action, int] = {
    clock.advance_clock: 6,
    clock.jump_clock_and_return: 2,
    routine.back_up_sessions: 14,
    routine.read_session: 4,
    routine.interrupt_maintenance: 4,
    routine.label_session: 4,
    deletion.delete_sessions: 6,
    deletion.delete_permanently: 4,
    deletion.restore_session: 4,
    deletion.undo_deletion: 2,
    versions.restore_version: 3,
    versions.delete_version: 4,
    redaction.redact_turn: 4,
    redaction.redact_turn_at_source: 4,
    privacy.delete_directory: 1,
    privacy.add_exclusion: 2,
    privacy.remove_exclusions: 4,
    privacy.purge_all_data: 1,
}
ACTIONS = AGENT_ACTIONS | USER_ACTIONS
# Every run starts with these, so that the random steps have sessions and backups to act on.
INITIAL_ACTIONS: list[Action] = [*[agent_writes.create_session] * 3, routine.back_up_sessions]
STEP_DURATION_SECONDS = 600
# A lost word stays lost, so the expensive recovery check need not follow every step.
RECOVERY_CHECK_INTERVAL = 6
FINAL_SEARCH_COUNT = 8


@dataclass(frozen=True)
class Scenario:
    """The inputs of a run other than its steps. A step whose action is in `skipped_actions` does nothing."""

    binary: Path
    seed: int
    skipped_actions: Sequence[str]


@dataclass(frozen=True)
class Outcome:
    """The result of one run. `failure` and `category` are empty if it passed."""

    steps: Sequence[int]
    log: list[str]
    kill_count: int
    failure: str
    category: str


def run_step(context: Context, step: int, skipped_actions: Sequence[str]) -> None:
    """Run the action that the seed assigns to `step`, and check the invariants."""
    context.start_step(step)
    context.sandbox.clock_offset += STEP_DURATION_SECONDS
    if step <= len(INITIAL_ACTIONS):
        action = INITIAL_ACTIONS[step - 1]
    else:
        (action,) = context.rng.choices(list(ACTIONS), list(ACTIONS.values()))
    if action.__name__ in skipped_actions:
        return
    context.sandbox.log.append(f"{step:4}  {action.__name__}")
    agent_words = oracle.scan_agent_data(context)
    erased_words = context.model.get_erased_words().keys()
    try:
        action(context)
    except NotApplicable:
        context.sandbox.record("no target")
    if action in USER_ACTIONS:
        oracle.check_agent_data(context, agent_words)
    oracle.check_erased_files(context)
    oracle.check_erased_search(context, context.model.get_erased_words().keys() - erased_words)
    if step % RECOVERY_CHECK_INTERVAL == 0:
        oracle.check_recoverable(context, search_count=1)


def check_final_state(context: Context) -> None:
    """Check all invariants without exclusions, and again after the trash and the undo data have expired."""
    context.sandbox.log.append("      final checks")
    with suppress(NotApplicable):
        privacy.remove_exclusions(context)
    oracle.check_recoverable(context, search_count=0)
    context.run("list")
    context.sandbox.record("clock +32 days")
    context.sandbox.clock_offset += 32 * DAY
    context.run("list")
    context.run("enrich", "--local")
    oracle.check_erased_files(context)
    oracle.check_erased_search(context, context.model.get_erased_words())
    oracle.check_recoverable(context, FINAL_SEARCH_COUNT)


def simulate(scenario: Scenario, steps: Sequence[int], keep_directory: bool = False) -> Outcome:
    """Run `steps` of `scenario` in a new temporary directory."""
    directory = Path(tempfile.mkdtemp(prefix="rethread-safety-")).resolve()
    sandbox = Sandbox(scenario.binary, directory)
    context = Context(sandbox, scenario.seed)
    try:
        for step in steps:
            run_step(context, step, scenario.skipped_actions)
        check_final_state(context)
    except Violation as violation:
        started_steps = [step for step in steps if step <= context.step]
        return Outcome(started_steps, sandbox.log, sandbox.kill_count, str(violation), violation.category)
    finally:
        if keep_directory:
            sandbox.record(f"HOME is {sandbox.home}; FAKETIME is {sandbox.clock_offset:+d}")
        else:
            shutil.rmtree(directory)
    return Outcome(steps, sandbox.log, sandbox.kill_count, failure="", category="")


def minimize_failure(scenario: Scenario, outcome: Outcome) -> Outcome:
    """Remove steps from the failed `outcome` for as long as a violation of the same category remains."""
    chunk_size = len(outcome.steps)
    while chunk_size > 1:
        chunk_size = (chunk_size + 2) // 3
        candidates = list(outcome.steps)
        for start in reversed(range(0, len(candidates), chunk_size)):
            steps = [step for step in outcome.steps if step not in candidates[start : start + chunk_size]]
            if len(steps) < len(outcome.steps):
                attempt = simulate(scenario, steps)
                if attempt.category == outcome.category:
                    outcome = attempt
    return outcome
