"""Made-up sessions, in no agent's format."""

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from corpus.words import (
    CHINESE_TABLE,
    CODE_LINES,
    NOUN_TABLE,
    PROSE_TABLE,
    TERMS,
    Dice,
    Millis,
    zipf_table,
)

CHINESE_SHARE = 0.05


@dataclass
class Project:
    path: Path
    root_commit: str
    language: str
    files: list[str]
    identifiers: list[str]


@dataclass
class ToolCall:
    kind: Literal["read", "write", "shell"]
    target: str  # An absolute path, or the command.
    body: str  # What the file holds, or what the command printed.


@dataclass
class Step:
    at: Millis
    narration: str
    call: ToolCall


@dataclass
class Turn:
    started: Millis
    prompt: str
    steps: list[Step]
    reply: str
    ended: Millis

    def text_bytes(self) -> int:
        texts = [self.prompt, self.reply, *(step.narration for step in self.steps)]
        return sum(len(text.encode()) for text in texts)


@dataclass
class Session:
    id: str
    project: Project
    created: Millis
    title: str


def plan_project(home: Path, seed: int, number: int) -> Project:
    dice = Dice(f"{seed}/project/{number}")
    language = dice.choice(list(CODE_LINES))
    name = f"{dice.choice(TERMS)}-{TERMS[-60 - number]}"
    folders = ["src", "tests", *(f"src/{word}" for word in dice.sample(TERMS, 12))]
    files = [f"{dice.choice(folders)}/{dice.identifier()}.{language}" for _ in range(250)]
    identifiers = zipf_table([dice.identifier() for _ in range(2_500)], 20_000, shift=8)
    path = home / dice.choice(("code", "code", "work", "src/oss")) / name
    return Project(path, git_object_id(root_commit(path)), language, files, identifiers)


EMPTY_TREE = b"tree 0\0"


def git_object_id(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()


def root_commit(path: Path) -> bytes:
    who = "Dev <dev@example.com> 1700000000 +0000"
    body = f"tree {git_object_id(EMPTY_TREE)}\nauthor {who}\ncommitter {who}\n\nStart {path.name}\n"
    return f"commit {len(body)}\0{body}".encode()


def create_repository(project: Project) -> None:
    """Make a git repository of one empty commit: opencode names a project by that commit."""
    files = {
        "HEAD": b"ref: refs/heads/main\n",
        "refs/heads/main": f"{project.root_commit}\n".encode(),
    }
    for content in (EMPTY_TREE, root_commit(project.path)):
        name = git_object_id(content)
        files[f"objects/{name[:2]}/{name[2:]}"] = zlib.compress(content)
    for name, content in files.items():
        path = project.path / ".git" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


class Author:
    """Makes up the turns of one session, returning often to its own topic and files."""

    def __init__(self, dice: Dice, project: Project) -> None:
        self.dice = dice
        self.project = project
        self.topic = [*dice.choices(NOUN_TABLE, k=14), dice.rare_word()]
        self.files = dice.sample(project.files, 12)
        self.code_lines = [line.strip("\n") for line in CODE_LINES[project.language].split("|")]

    def turns(self, count: int, started: Millis) -> list[Turn]:
        turns = []
        for _ in range(count):
            turns.append(self.turn(started))
            started = turns[-1].ended + 1000 * self.dice.heavy(60, 1.2, 3_600)
        return turns

    def turn(self, started: Millis) -> Turn:
        dice, at, steps = self.dice, started, []
        for _ in range(0 if dice.random() < 0.2 else dice.heavy(2, 0.8, 30)):
            at += dice.randint(2_000, 15_000)
            narration = self.prose(dice.randint(6, 24)) if dice.random() < 0.5 else ""
            steps.append(Step(at, narration, self.tool_call()))
        return Turn(started, self.prompt(), steps, self.reply(), at + dice.randint(2_000, 20_000))

    def prompt(self) -> str:
        if self.dice.random() < CHINESE_SHARE:
            return self.chinese(self.dice.heavy(16, 0.7, 200))
        text = self.prose(self.dice.heavy(16, 0.9, 600))
        if self.dice.random() < 0.06:
            text += "\n\n" + self.log(self.dice.heavy(8, 1.0, 200))
        return text

    def reply(self) -> str:
        dice = self.dice
        blocks = [self.prose(dice.heavy(32, 0.6, 300)) for _ in range(dice.heavy(2, 0.7, 20))]
        if dice.random() < 0.2:
            code = self.code(dice.randint(3, 20))
            blocks.insert(1, f"```{self.project.language}\n{code}\n```")
        return "\n\n".join(blocks)

    def tool_call(self) -> ToolCall:
        dice, roll = self.dice, self.dice.random()
        path = str(self.project.path / dice.choice(self.files))
        if roll < 0.42:
            return ToolCall("read", path, self.code(dice.heavy(52, 1.0, 1_500)))
        if roll < 0.55:
            return ToolCall("write", path, self.code(dice.heavy(22, 0.9, 400)))
        lines, name = dice.heavy(13, 1.1, 400), dice.choice(self.project.identifiers)
        if roll < 0.72:
            return ToolCall("shell", f"rg -n {name} src", self.matches(lines))
        if roll < 0.78:
            return ToolCall("shell", f"git log --oneline -{lines}", self.commits(lines))
        runner = dice.choice(("make test FILTER=", "docker compose logs ", "./scripts/run.sh "))
        return ToolCall("shell", runner + name, self.log(lines))

    def prose(self, length: int) -> str:
        dice = self.dice
        words = dice.choices(PROSE_TABLE, k=length)
        for position in range(length):
            roll = dice.random()
            if roll > 0.16:
                continue
            if roll > 0.05:
                words[position] = dice.choice(self.topic)
            elif roll > 0.02:
                words[position] = f"`{dice.choice(self.project.identifiers)}`"
            elif roll > 0.01:
                words[position] = dice.choice(self.files)
            else:
                words[position] = dice.rare_word()
        span = dice.randint(9, 18)
        sentences = (" ".join(words[start : start + span]) for start in range(0, length, span))
        return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)

    def chinese(self, length: int) -> str:
        words = self.dice.choices(CHINESE_TABLE, k=length)
        if self.dice.random() < 0.4:
            words.insert(length // 2, self.dice.choice(self.project.identifiers))
        return "，".join("".join(words[at : at + 9]) for at in range(0, len(words), 9)) + "。"

    def code(self, lines: int) -> str:
        dice = self.dice
        template = "\n".join(dice.choices(self.code_lines, k=lines))
        names = dice.choices(self.project.identifiers, k=4 + lines // 2) + self.topic
        names += [dice.identifier() for _ in range(1 + lines // 12)]
        return template % tuple(dice.choices(names, k=template.count("%s")))

    def matches(self, lines: int) -> str:
        dice = self.dice
        return "\n".join(
            f"{dice.choice(self.project.files)}:{dice.randint(1, 900)}:{line}" for line in self.code(lines).split("\n")
        )

    def commits(self, lines: int) -> str:
        return "\n".join(f"{self.dice.hex(7)} {self.prose(6)}" for _ in range(lines))

    def log(self, lines: int) -> str:
        return "\n".join(self.log_line() for _ in range(lines))

    def log_line(self) -> str:
        dice, roll = self.dice, self.dice.random()
        name = dice.choice(self.project.identifiers)
        if roll < 0.3:
            return f"test {name} ... ok ({dice.getrandbits(9)} ms)"
        if roll < 0.5:
            return f"    at {name} ({dice.choice(self.project.files)}:{dice.getrandbits(9)})"
        words = " ".join(dice.choices(PROSE_TABLE, k=7))
        if roll < 0.85:
            return f"[{dice.random() * 100:7.3f}] INFO {name}: {words}"
        return f"[{dice.random() * 100:7.3f}] WARN {name}: {words} request_id={dice.hex(16)}"
