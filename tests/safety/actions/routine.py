"""Commands that must neither lose nor erase text."""

from ..context import Context
from ..interruption import choose_kill_point, run_interruptible
from ..markers import Kind, Marker, generate_word
from ..model import Expectation


def back_up_sessions(context: Context) -> None:
    """Run `enrich --local`, after which every live turn must stay recoverable."""
    run_interruptible(context, "enrich", "--local")
    for session in context.model.sessions:
        expectations = session.list_live_expectations()
        for expectation in expectations:
            expectation.mark_backed_up()
        session.is_backup_current = bool(expectations)


def read_session(context: Context) -> None:
    """Run a command that only reads or caches. No repair follows a kill, so its temporary files stay."""
    session = context.choose_session(context.find_sessions(context.list_rows()))
    commands = [
        ("show", session.id, "--tools"),
        ("context", session.id, "--local"),
        ("search", '"long output"'),
        ("list", "--trash"),
    ]
    context.run(*context.rng.choice(commands), kill_point=choose_kill_point(context.rng), may_fail=True)


def interrupt_maintenance(context: Context) -> None:
    """Kill a command while it indexes or writes backups, and do not repair."""
    commands = [("list",), ("enrich", "--local"), ("enrich", "--local", "--rebuild"), ("config", "privacy.purge", "-y")]
    context.run(*context.rng.choice(commands), kill_point=choose_kill_point(context.rng, probability=1))


def label_session(context: Context) -> None:
    """Give a session a name or a tag."""
    session = context.choose_session(context.find_sessions(context.list_rows()))
    marker = Marker(generate_word(context.rng), Kind.LABEL, turn="")
    session.expectations[marker.word] = Expectation(marker)
    run_interruptible(context, context.rng.choice(["rename", "tag"]), session.id, marker.word)
