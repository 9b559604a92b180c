"""Actions on earlier versions, which are the rows of the trash whose id is `SESSION_ID@HASH`."""

import math
from dataclasses import replace

from ..context import Context
from ..interruption import run_interruptible
from ..markers import Kind
from ..model import Erasure, Session
from .deletion import restore_copy

# A restoration under a new id omits some kinds of text. A copy contains each key if it contains the turn's value.
WITNESS_KINDS = {
    Kind.PROMPT: Kind.PROMPT,
    Kind.REPLY: Kind.REPLY,
    Kind.TOOL_OUTPUT: Kind.TOOL_OUTPUT,
    Kind.REASONING: Kind.REPLY,
    Kind.SIDE_FILE: Kind.PROMPT,
    Kind.SUBAGENT: Kind.PROMPT,
}


def choose_version(context: Context) -> tuple[Session, str, list[str]]:
    """Return a session, the id of one of its earlier versions, and the ids of its other copies."""
    kept_ids = [full_id for full_id, row in context.list_rows().items() if row["kept"]]
    trash_ids = list(context.list_rows("--trash"))
    version_ids = [full_id for full_id in trash_ids if "@" in full_id]
    session = context.choose_session(item for item in context.model.sessions if any(map(item.has_copy, version_ids)))
    version_id = context.rng.choice([full_id for full_id in version_ids if session.has_copy(full_id)])
    other_ids = [full_id for full_id in kept_ids + trash_ids if session.has_copy(full_id) and full_id != version_id]
    return session, version_id, other_ids


def read_copy(context: Context, session: Session, full_id: str) -> set[str]:
    """Return the words of the turns in the copy `full_id` of `session`, without changing the home."""
    with context.sandbox.use_copy():
        restored_id = context.query("restore", full_id, "--yes")["full_id"]
        words = replace(session, id=restored_id).scan_files()
    markers = [expectation.marker for expectation in session.expectations.values()]
    present = {(marker.turn, marker.kind) for marker in markers if marker.word in words}
    return {marker.word for marker in markers if (marker.turn, WITNESS_KINDS.get(marker.kind)) in present}


def restore_version(context: Context) -> None:
    """Restore an earlier version, which becomes a new session if the original id is in use."""
    session, version_id, _ = choose_version(context)
    restore_copy(context, session, version_id)


def delete_version(context: Context) -> None:
    """Delete one earlier version, permanently or not. The words of the session's other copies must stay."""
    session, version_id, other_ids = choose_version(context)
    is_permanent = context.rng.random() < 0.5
    copies = {full_id: read_copy(context, session, full_id) for full_id in other_ids}
    shared_words = session.scan_files().union(*copies.values())
    live_words = {expectation.marker.word for expectation in session.list_live_expectations()}
    undeleted_words = live_words.union(*(copies[key] for key in copies.keys() - context.model.deleted_versions))
    # This text stays in the session's files when its turn leaves the log, so a later backup may contain it too.
    persistent_kinds = {Kind.SIDE_FILE, Kind.SUBAGENT}
    if not session.agent.has_shared_prompt_history:
        persistent_kinds.add(Kind.PROMPT)
    now = context.sandbox.get_time()
    for word in read_copy(context, session, version_id) - undeleted_words:
        expectation = session.expectations[word]
        is_only_copy = word not in shared_words and expectation.marker.kind not in persistent_kinds
        if not is_only_copy:
            expectation.recoverable_until = 0
            expectation.expires_at = math.inf
        elif is_permanent:
            expectation.erase(Erasure.RETHREAD_DATA)
        else:
            expectation.mark_deleted(now)
    context.model.deleted_versions.add(version_id)
    run_interruptible(context, "delete", version_id, *(["--permanent"] if is_permanent else []), "--yes")
