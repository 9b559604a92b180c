"""The expected state: which words must be recoverable, and which must be erased."""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from .agents.base import Agent
from .markers import TRANSCRIPT_KINDS, Kind, Marker
from .sandbox import DAY, HOUR
from .scanner import scan_files

TRASH_RETENTION = 30 * DAY
# Real time passes during a run, so the model makes no claim this close to a time limit.
TIME_MARGIN = HOUR


class Erasure(IntEnum):
    """Where a word must no longer occur."""

    NONE = 0
    RETHREAD_DATA = 1
    ALL_DATA = 2


@dataclass
class Expectation:
    """What must hold for one marker in one session."""

    marker: Marker
    # rethread must have a recoverable copy until this time: 0 without a backup, and infinite until a deletion.
    recoverable_until: float = 0
    # The time at which the last copy expires from the trash.
    expires_at: float = math.inf
    erasure: Erasure = Erasure.NONE
    is_redacted: bool = False

    def erase(self, erasure: Erasure) -> None:
        """Expect the word to be absent from the locations that `erasure` names."""
        self.erasure = max(self.erasure, erasure)
        self.recoverable_until = 0

    def mark_backed_up(self) -> None:
        """Expect the word to be recoverable until the user deletes it."""
        self.recoverable_until = math.inf
        self.expires_at = math.inf

    def mark_deleted(self, now: float) -> None:
        """Expect the word to expire from the trash, where it was moved at `now`."""
        self.recoverable_until = min(self.recoverable_until, now + TRASH_RETENTION - TIME_MARGIN)
        self.expires_at = now + TRASH_RETENTION + TIME_MARGIN


@dataclass(eq=False)
class Session:
    """All text that was ever written under one session id. `name` identifies it in the action log."""

    name: str
    id: str
    agent: Agent
    project: Path
    expectations: dict[str, Expectation] = field(default_factory=dict)
    # The ids that it had before `redact --source`, under which its earlier versions may be listed.
    former_ids: set[str] = field(default_factory=set)
    # The log has not changed since the last backup.
    is_backup_current: bool = False
    # The transcript words that the log contained when `delete` moved it to the trash.
    deleted_words: set[str] = field(default_factory=set)
    # rethread may have rewritten it from selected turns, which drops reasoning, side files and subagent sessions.
    is_transcript_only: bool = False

    def has_copy(self, full_id: str) -> bool:
        """Return whether `full_id` names this session or one of its earlier versions."""
        return full_id.split("@")[0] in {self.id, *self.former_ids}

    def scan_files(self) -> set[str]:
        """Return the words in the agent's files of this session."""
        return scan_files(self.agent.list_session_files(self.id))

    def scan_owned_files(self) -> set[str]:
        """Return the words that the next backup may contain, which can include a prompt history."""
        return scan_files(self.agent.list_owned_files(self.id))

    def list_prompts(self) -> list[Marker]:
        """Return the prompt markers in the agent's log, oldest first."""
        words = self.scan_files()
        markers = [expectation.marker for expectation in self.expectations.values()]
        return [marker for marker in markers if marker.kind is Kind.PROMPT and marker.word in words]

    def list_live_expectations(self) -> list[Expectation]:
        """Return the expectations of the unerased words of the turns in the agent's log."""
        words = self.scan_files()
        turns = {prompt.turn for prompt in self.list_prompts()}
        return [
            expectation
            for word, expectation in self.expectations.items()
            if word in words and expectation.marker.turn in turns and expectation.erasure is Erasure.NONE
        ]

    def is_preserved(self, marker: Marker) -> bool:
        """Return whether a backup of this session must contain the kind of text that `marker` is in."""
        if marker.kind in TRANSCRIPT_KINDS:
            return True
        return marker.kind in (Kind.REASONING, Kind.SIDE_FILE, Kind.SUBAGENT) and not self.is_transcript_only

    def erase(self, erasure: Erasure) -> None:
        """Expect every word of the session to be absent from the locations that `erasure` names."""
        self.is_backup_current = False
        self.deleted_words = set()
        for expectation in self.expectations.values():
            expectation.erase(erasure)


@dataclass
class Model:
    """The sessions, the privacy rules, and the clock state that decides what expires."""

    sessions: list[Session] = field(default_factory=list)
    # Pairs of a setting and one of its values.
    exclusions: list[tuple[str, str]] = field(default_factory=list)
    # The `full_id` of each earlier version that the user moved to the trash.
    deleted_versions: set[str] = field(default_factory=set)
    last_command_time: float | None = None
    expiry_suspended_until: float = 0

    def list_expectations(self) -> list[Expectation]:
        """Return the expectations of all sessions."""
        return [expectation for session in self.sessions for expectation in session.expectations.values()]

    def is_excluded(self, session: Session) -> bool:
        """Return whether an exclusion covers `session`."""
        return any(value in (session.id, str(session.project)) for _, value in self.exclusions)

    def get_recoverable_words(self, now: float) -> set[str]:
        """Return the words that must be recoverable at `now`, even if the agent no longer has them."""
        return {
            word
            for session in self.sessions
            if not self.is_excluded(session)
            for word, expectation in session.expectations.items()
            if expectation.recoverable_until > now and session.is_preserved(expectation.marker)
        }

    def get_erased_words(self) -> dict[str, Erasure]:
        """Return the erased words. One that several sessions share is erased only as far as it is in all of them."""
        erasures: dict[str, Erasure] = {}
        for expectation in self.list_expectations():
            word = expectation.marker.word
            erasures[word] = min(expectation.erasure, erasures.get(word, Erasure.ALL_DATA))
        return {word: erasure for word, erasure in erasures.items() if erasure is not Erasure.NONE}

    def record_command(self, now: float) -> None:
        """Apply the expiry that a command which completed at `now` must have run."""
        gap = 0 if self.last_command_time is None else now - self.last_command_time
        self.last_command_time = now
        if gap > 90 * DAY - TIME_MARGIN:
            self.expiry_suspended_until = now + 7 * DAY + TIME_MARGIN
        if abs(gap) > DAY - TIME_MARGIN or now < self.expiry_suspended_until:
            return
        for expectation in self.list_expectations():
            if expectation.expires_at <= now:
                expectation.expires_at = math.inf
                expectation.erase(Erasure.RETHREAD_DATA)

    def describe_word(self, word: str) -> str:
        """Return `word` with the kind, turn and sessions of its marker."""
        sessions = [session for session in self.sessions if word in session.expectations]
        marker = sessions[0].expectations[word].marker
        turn = f" of turn {marker.turn}" if marker.turn else ""
        return f"{word} ({marker.kind.value}{turn} in {', '.join(session.name for session in sessions)})"
