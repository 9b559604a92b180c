"""Actions in which an agent writes, damages or removes its own sessions."""

import math
import shutil

from ..agents.base import generate_id, write_file
from ..context import Context, NotApplicable
from ..markers import Kind, Marker, Turn, generate_word
from ..model import Erasure, Expectation, Session
from ..sandbox import DAY, Violation

OPTIONAL_KINDS = (Kind.TOOL_OUTPUT, Kind.REASONING, Kind.SIDE_FILE, Kind.SUBAGENT, Kind.PROMPT_HISTORY)
AGENT_RETENTION = 30 * DAY
# A torn line is cut before its first marker.
TORN_LINE_LENGTH = 9


def write_turns(context: Context, session: Session, turn_count: int, age: float = 0) -> None:
    """Append `turn_count` turns to `session`, dated `age` seconds ago."""
    rng = context.rng
    erasure = Erasure.RETHREAD_DATA if context.model.is_excluded(session) else Erasure.NONE
    for index in range(turn_count):
        name = f"{context.step}.{index + 1}"
        kinds = [Kind.PROMPT, Kind.REPLY, *(kind for kind in OPTIONAL_KINDS if rng.random() < 0.4)]
        kinds = [kind for kind in kinds if kind not in session.agent.unsupported_kinds]
        markers = [Marker(generate_word(rng), kind, name) for kind in kinds]
        quotation = generate_word(rng)
        prompts = session.list_prompts()
        if Kind.REASONING in kinds and prompts and not session.expectations[prompts[-1].word].is_redacted:
            markers.append(Marker(quotation, Kind.QUOTATION, prompts[-1].turn))
        for marker in markers:
            session.expectations[marker.word] = Expectation(marker, erasure=erasure)
        timestamp = context.sandbox.get_time() - age - 60 * (turn_count - index)
        turn = Turn(timestamp, {marker.kind: marker.word for marker in markers})
        session.agent.append_turn(session.id, session.project, turn, rng)
        context.sandbox.record(f"write turn {name}: {', '.join(marker.kind.name.lower() for marker in markers)}")
    session.is_backup_current = False


def create_session(context: Context) -> None:
    """Start a session, either now or longer ago than the agent's retention period."""
    rng = context.rng
    session = Session(f"s{context.step}", generate_id(rng), rng.choice(context.agents), rng.choice(context.projects))
    context.model.sessions.append(context.choose_session([session]))
    age_days = rng.choice([0, 0, 40])
    context.sandbox.record(f"age: {age_days} days")
    write_turns(context, session, rng.randint(1, 4), age_days * DAY)


def extend_session(context: Context) -> None:
    """Add turns to a session."""
    write_turns(context, context.choose_session(context.list_live_sessions()), context.rng.randint(1, 2))


def read_log_lines(session: Session) -> list[str]:
    """Return the lines of the log of the live `session`, with their terminators."""
    log = session.agent.find_log(session.id)
    assert log is not None
    return log.read_text().splitlines(keepends=True)


def replace_log_lines(context: Context, session: Session, lines: list[str]) -> None:
    """Replace the content of the log of the live `session` by `lines`."""
    log = session.agent.find_log(session.id)
    assert log is not None
    write_file(log, "".join(lines), context.sandbox.get_time())
    session.is_backup_current = False


def choose_turn_lines(context: Context) -> tuple[Session, list[str], range]:
    """Return a session with several turns, its log, and the line indexes of one turn other than the first."""
    session = context.choose_session(session for session in context.model.sessions if len(session.list_prompts()) > 1)
    lines = read_log_lines(session)
    prompts = session.list_prompts()
    starts = [next(index for index, line in enumerate(lines) if prompt.word in line) for prompt in prompts]
    index = context.rng.randrange(1, len(prompts))
    context.sandbox.record(f"at turn {prompts[index].turn}")
    return session, lines, range(starts[index], [*starts, len(lines)][index + 1])


def truncate_log(context: Context) -> None:
    """Cut a log before a turn, within the turn's first line, or after its prompt."""
    session, lines, turn_lines = choose_turn_lines(context)
    prompt_line = lines[turn_lines.start]
    remainders = {"nothing": "", "a torn line": prompt_line[:TORN_LINE_LENGTH], "the prompt": prompt_line}
    description = context.rng.choice(["nothing", *remainders])
    context.sandbox.record(f"remainder of that turn: {description}")
    replace_log_lines(context, session, [*lines[: turn_lines.start], remainders[description]])


def rewrite_log(context: Context) -> None:
    """Rewrite a log without one turn, and add turns so that it is no shorter than before."""
    session, lines, turn_lines = choose_turn_lines(context)
    replace_log_lines(context, session, lines[: turn_lines.start] + lines[turn_lines.stop :])
    write_turns(context, session, context.rng.randint(1, 2))


def empty_log(context: Context) -> None:
    """Truncate a log to zero bytes."""
    replace_log_lines(context, context.choose_session(context.list_live_sessions()), [])


def reuse_session_id(context: Context) -> None:
    """Start a new session under the id of a live, missing or deleted one."""
    session = context.choose_session(context.model.sessions)
    session.agent.remove_session(session.id)
    session.deleted_words = set()
    for expectation in session.expectations.values():
        # Labels belong to the id, which is in use again.
        if expectation.marker.kind is Kind.LABEL:
            expectation.expires_at = math.inf
    write_turns(context, session, context.rng.randint(1, 3))


def get_age(context: Context, session: Session) -> float:
    """Return the age in seconds by which the agent decides whether the live `session` has expired."""
    log = session.agent.find_log(session.id)
    assert log is not None
    return context.sandbox.get_time() - session.agent.get_update_time(log)


def remove_sessions(context: Context, sessions: list[Session]) -> list[str]:
    """Remove `sessions` from their agents, and return the ids of those that have a current backup."""
    if not sessions:
        raise NotApplicable
    backed_up_ids = [session.id for session in sessions if session.is_backup_current]
    for session in sessions:
        context.sandbox.record(f"remove {session.name}")
        session.agent.remove_session(session.id)
        session.is_backup_current = False
    return backed_up_ids


def check_listed_as_kept(context: Context, ids: list[str]) -> None:
    """Check that `list` shows each of `ids` with `kept: true`."""
    rows = context.list_rows()
    if missing_ids := [full_id for full_id in ids if not rows.get(full_id, {}).get("kept")]:
        raise Violation("not listed as kept", ", ".join(missing_ids))


def expire_sessions(context: Context) -> None:
    """Run the agents' retention sweeps."""
    sessions = [session for session in context.list_live_sessions() if session.agent.has_retention]
    expired = [session for session in sessions if get_age(context, session) > AGENT_RETENTION + DAY]
    check_listed_as_kept(context, remove_sessions(context, expired))


def remove_one_session(context: Context) -> None:
    """Remove a session as the agent's own delete command does."""
    remove_sessions(context, [context.choose_session(context.list_live_sessions())])


def remove_one_young_session(context: Context) -> None:
    """Remove a young session between two commands. It must move from the list to the trash."""
    live_sessions = context.list_live_sessions()
    session = context.choose_session(
        session
        for session in live_sessions
        if session.is_backup_current
        and get_age(context, session) < AGENT_RETENTION - DAY
        # `doctor --fix` postpones the expiry of an old Gemini CLI session, which does not make it young.
        and not any("renewedByRethread" in line for line in read_log_lines(session))
        and any(other.agent is session.agent and other is not session for other in live_sessions)
    )
    context.run("list")
    remove_sessions(context, [session])
    if session.id in context.list_rows() or session.id not in context.list_rows("--trash"):
        raise Violation("not moved to the trash", session.id)


def remove_agent_sessions(context: Context) -> None:
    """Remove all sessions of one agent, or its whole directory as a reinstallation does."""
    agent = context.choose_session(context.list_live_sessions()).agent
    ids = remove_sessions(context, [session for session in context.list_live_sessions() if session.agent is agent])
    if context.rng.random() < 0.5:
        context.sandbox.record(f"remove {agent.directory_name}")
        shutil.rmtree(agent.directory)
    if len(ids) > 1:
        check_listed_as_kept(context, ids)
