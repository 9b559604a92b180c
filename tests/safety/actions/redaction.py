"""Actions that redact one turn."""

from ..context import Context, NotApplicable
from ..interruption import run_interruptible
from ..markers import Kind, find_words
from ..model import Erasure, Session
from ..sandbox import Violation


def choose_turn(context: Context) -> tuple[Session, str, str]:
    """Return a listed session, and the number and name of one of its unredacted turns."""
    session = context.choose_session(context.find_sessions(context.list_rows()))
    turns = [
        (str(turn["turn"]), session.expectations[word].marker.turn)
        for turn in context.query("show", session.id)["transcript"]
        for word in find_words(turn["prompt"].encode())
    ]
    if not turns:
        raise NotApplicable
    number, name = context.rng.choice(turns)
    context.sandbox.record(f"turn {number} is {name}")
    return session, number, name


def record_redaction(context: Context, turn_name: str) -> None:
    """Expect the turn `turn_name` to be erased from rethread's data of every session that shares it."""
    for session in context.model.sessions:
        for expectation in session.expectations.values():
            if expectation.marker.turn == turn_name:
                expectation.erase(Erasure.RETHREAD_DATA)
                expectation.is_redacted = True
                session.is_transcript_only = True
                session.is_backup_current = False


def redact_turn(context: Context) -> None:
    """Erase a turn from rethread's data only."""
    session, number, name = choose_turn(context)
    record_redaction(context, name)
    run_interruptible(context, "redact", session.id, "--turn", number, "--yes")


def redact_turn_at_source(context: Context) -> None:
    """Erase a turn from the agent too. Exactly one session must remain, unless no turn does."""
    session, number, name = choose_turn(context)
    other_ids = context.list_rows().keys() - {session.id}
    record_redaction(context, name)
    for expectation in session.expectations.values():
        if expectation.marker.turn == name:
            expectation.erase(Erasure.ALL_DATA)
    context.removable_sessions.append(session)
    remaining = [item for item in session.list_live_expectations() if session.is_preserved(item.marker)]
    run_interruptible(context, "redact", session.id, "--turn", number, "--source", "--yes")
    new_ids = sorted(context.list_rows().keys() - other_ids)
    has_remaining_turn = any(expectation.marker.kind is Kind.PROMPT for expectation in remaining)
    if len(new_ids) > 1 or (has_remaining_turn and not new_ids):
        raise Violation("wrong session count after redact --source", f"expected 1, found {new_ids}")
    if new_ids:
        session.former_ids.add(session.id)
        session.id = new_ids[0]
        context.choose_session([session])
    if missing_words := {expectation.marker.word for expectation in remaining} - session.scan_files():
        raise Violation("redact --source dropped other turns", ", ".join(sorted(missing_words)))
