"""Unique words that identify each piece of generated text."""

import random
import re
from dataclasses import dataclass
from enum import Enum

# Search matches prefixes, stems and near misses. Long random words without vowels have none of those in common.
ALPHABET = "bcdfghjklmnpqrtvwxz"
MARKER_PATTERN = re.compile(f"zq[{ALPHABET}]{{12}}".encode())


class Kind(Enum):
    """The part of a session that contains a marker."""

    PROMPT = "prompt"
    REPLY = "reply"
    TOOL_OUTPUT = "tool output"
    REASONING = "reasoning"
    QUOTATION = "quotation in the next turn's reasoning"
    SIDE_FILE = "side file"
    SUBAGENT = "subagent session"
    PROMPT_HISTORY = "prompt history"
    LABEL = "label"


# Every copy of a turn contains these, including a session that rethread wrote from selected turns.
TRANSCRIPT_KINDS = frozenset({Kind.PROMPT, Kind.REPLY, Kind.TOOL_OUTPUT})


@dataclass(frozen=True)
class Marker:
    """A unique word. `turn` names the turn that it belongs to, and is empty for a label."""

    word: str
    kind: Kind
    turn: str


@dataclass(frozen=True)
class Turn:
    """The input from which a simulated agent writes one turn. `words` omits the kinds that the turn lacks."""

    timestamp: float
    words: dict[Kind, str]

    @property
    def prompt(self) -> str:
        return f"Explain the {self.words[Kind.PROMPT]} module"

    @property
    def reply(self) -> str:
        return f"It calls {self.words[Kind.REPLY]} twice."

    @property
    def reasoning(self) -> str:
        return f"Consider {self.words[Kind.REASONING]} and {self.words.get(Kind.QUOTATION, 'nothing else')}."


def generate_word(rng: random.Random) -> str:
    """Return a new word that matches `MARKER_PATTERN`."""
    return "zq" + "".join(rng.choices(ALPHABET, k=12))


def find_words(content: bytes) -> set[str]:
    """Return the marker words in `content`."""
    return {match.decode() for match in MARKER_PATTERN.findall(content)}
