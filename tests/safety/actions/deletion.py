"""Actions that delete and restore whole sessions."""

import math
from dataclasses import replace

from ..context import Context
from ..interruption import run_interruptible
from ..markers import TRANSCRIPT_KINDS, Kind
from ..model import Erasure, Session
from ..oracle import raise_for_words
from ..sandbox import Violation


def choose_targets(context: Context, ids: list[str]) -> list[Session]:
    """Return one or two of the sessions with `ids`, and allow the step to remove them from their agents."""
    sessions = context.find_sessions(ids)
    targets = [context.choose_session(sessions)]
    if context.rng.random() < 0.25 and len(sessions) > 1:
        targets.append(context.choose_session(session for session in sessions if session is not targets[0]))
    context.removable_sessions += targets
    return targets


def check_newest_version(context: Context, session: Session) -> None:
    """Check that the restored `session` contains all that its log contained when it was deleted."""
    words = {word for word in session.deleted_words if session.expectations[word].erasure is Erasure.NONE}
    raise_for_words(context, "restored an older version", words - session.scan_files())


def delete_sessions(context: Context) -> None:
    """Move sessions to the trash."""
    targets = choose_targets(context, list(context.list_rows()))
    for session in targets:
        live = session.list_live_expectations()
        session.deleted_words = {item.marker.word for item in live if item.marker.kind in TRANSCRIPT_KINDS}
        session.is_backup_current = False
        for expectation in live:
            expectation.mark_backed_up()
        for expectation in session.expectations.values():
            expectation.mark_deleted(context.sandbox.get_time())
    was_killed = run_interruptible(context, "delete", *(session.id for session in targets), "--yes")
    if listed_ids := [session.id for session in targets if session.id in context.list_rows()]:
        raise Violation("listed after delete", ", ".join(listed_ids))
    context.model.deleted_versions |= {
        full_id
        for full_id in context.list_rows("--trash")
        for session in targets
        if "@" in full_id and session.has_copy(full_id)
    }
    if was_killed:
        with context.sandbox.use_copy():
            for session in targets:
                if session.deleted_words:
                    context.run("restore", session.id, "--yes")
                    check_newest_version(context, session)


def delete_permanently(context: Context) -> None:
    """Erase sessions that are listed or in the trash."""
    targets = choose_targets(context, [*context.list_rows(), *context.list_rows("--trash")])
    for session in targets:
        session.erase(Erasure.ALL_DATA)
    run_interruptible(context, "delete", *(session.id for session in targets), "--permanent", "--yes")


def record_restoration(context: Context, session: Session) -> None:
    """Cancel the expiry of the restored `session` in the model."""
    session.deleted_words = set()
    for expectation in session.list_live_expectations():
        expectation.mark_backed_up()
    # Whether its earlier versions still expire is unspecified.
    for expectation in session.expectations.values():
        expectation.expires_at = math.inf


def add_restored_session(context: Context, original: Session, new_id: str) -> None:
    """Add to the model the session `new_id`, which rethread wrote from a copy of `original`."""
    restored = Session(f"{original.name}r{context.step}", new_id, original.agent, original.project)
    restored.is_transcript_only = True
    words = restored.scan_files()
    for word, expectation in original.expectations.items():
        if word in words or expectation.marker.kind is Kind.LABEL:
            restored.expectations[word] = replace(expectation, recoverable_until=0, expires_at=math.inf)
    context.model.sessions.append(context.choose_session([restored]))


def restore_copy(context: Context, session: Session, full_id: str) -> None:
    """Restore the copy `full_id` of `session`. It gets a new id if the agent has other content under its own."""
    was_live = bool(session.list_prompts())
    run_interruptible(context, "restore", full_id, "--yes")
    new_ids = sorted(context.list_rows().keys() - {known.id for known in context.model.sessions} - session.former_ids)
    if len(new_ids) > 1:
        raise Violation("restored twice", ", ".join(new_ids))
    if new_ids:
        add_restored_session(context, session, new_ids[0])
    if not was_live and session.list_prompts():
        if full_id == session.id:
            check_newest_version(context, session)
        record_restoration(context, session)


def restore_session(context: Context) -> None:
    """Restore a session from the trash or from its backup."""
    # The first command after a gap expires nothing, so the trash is listed second.
    kept_ids = [full_id for full_id, row in context.list_rows().items() if row["kept"]]
    session = context.choose_session(context.find_sessions([*kept_ids, *context.list_rows("--trash")]))
    restore_copy(context, session, session.id)


def undo_deletion(context: Context) -> None:
    """Undo the `delete` of a single session that is still in the trash."""
    context.run("list")
    operations = {
        session: operation["id"]
        for operation in reversed(context.query("history"))
        for session in context.model.sessions
        if operation["can_undo"] and session.deleted_words and operation["summary"] == f"delete {session.id[:8]}"
    }
    session = context.choose_session(session for session in operations if not context.model.is_excluded(session))
    # `undo` refuses if later changes conflict with it.
    run_interruptible(context, "undo", operations[session], "--yes", may_fail=True)
    if session.list_prompts():
        check_newest_version(context, session)
        record_restoration(context, session)
