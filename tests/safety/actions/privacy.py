"""Actions that change the privacy settings or purge rethread's data."""

import math

from ..context import Context, NotApplicable
from ..interruption import run_interruptible
from ..markers import Kind
from ..model import Erasure, Session


def add_rule(context: Context, key: str, value: str, is_hand_edit: bool) -> None:
    """Add `value` to the setting `key`, with `config` or with an editor and the next command."""
    if is_hand_edit:
        context.write_config(sorted({*context.model.exclusions, (key, value)}))
        run_interruptible(context, "list")
    else:
        run_interruptible(context, "config", key, value, "--yes")


def delete_directory(context: Context) -> None:
    """Add a project to `privacy.delete_dirs`, and remove the rule once it has been enforced."""
    project = context.choose_session(context.model.sessions).project
    context.removable_sessions += [session for session in context.model.sessions if session.project == project]
    for session in context.removable_sessions:
        session.erase(Erasure.ALL_DATA)
    add_rule(context, "privacy.delete_dirs", str(project), is_hand_edit=context.rng.random() < 0.5)
    context.run("config", "privacy.delete_dirs", "--remove", str(project))


def record_exclusion(session: Session, is_hand_edit: bool) -> None:
    """Expect rethread's data of `session` to be erased. A hand edit erases no text that only rethread has."""
    session.is_backup_current = False
    live_words = {expectation.marker.word for expectation in session.list_live_expectations()}
    expectations = [
        expectation
        for expectation in session.expectations.values()
        if expectation.marker.kind not in (Kind.LABEL, Kind.PROMPT_HISTORY) and expectation.erasure is Erasure.NONE
    ]
    may_have_only_copy = any(expectation.marker.word not in live_words for expectation in expectations)
    for expectation in expectations:
        if not (is_hand_edit and may_have_only_copy):
            expectation.erase(Erasure.RETHREAD_DATA)
        elif expectation.marker.word in live_words:
            expectation.recoverable_until = 0


def add_exclusion(context: Context) -> None:
    """Exclude a session or a project."""
    model = context.model
    target = context.choose_session(context.find_sessions(context.list_rows()))
    rules = [("privacy.exclude_sessions", target.id), ("privacy.exclude_dirs", str(target.project))]
    key, value = context.rng.choice(rules)
    is_hand_edit = context.rng.random() < 0.5
    covered = [session for session in model.sessions if value in (session.id, str(session.project))]
    for session in covered:
        record_exclusion(session, is_hand_edit)
    model.exclusions.append((key, value))
    add_rule(context, key, value, is_hand_edit)


def remove_exclusions(context: Context) -> None:
    """Remove all exclusions. What the agents still have is indexed again, unless it is redacted."""
    model = context.model
    if not model.exclusions:
        raise NotApplicable
    for session in filter(model.is_excluded, model.sessions):
        for word in session.scan_owned_files():
            expectation = session.expectations[word]
            if not expectation.is_redacted:
                expectation.erasure = Erasure.NONE
                expectation.expires_at = math.inf
    model.exclusions.clear()
    context.write_config([])


def purge_all_data(context: Context) -> None:
    """Erase the cache, the backups, the trash and the undo data."""
    stored_ids = [*context.list_rows(), *context.list_rows("--trash")]
    for session in context.model.sessions:
        session.is_backup_current = False
        session.deleted_words = set()
        agent_words = session.scan_owned_files()
        is_only_copy = session.id in stored_ids and not session.agent.list_session_files(session.id)
        for word, expectation in session.expectations.items():
            expectation.recoverable_until = 0
            if word not in agent_words and (expectation.marker.kind is not Kind.LABEL or is_only_copy):
                expectation.erase(Erasure.RETHREAD_DATA)
    run_interruptible(context, "config", "privacy.purge", "--all", "--yes")
