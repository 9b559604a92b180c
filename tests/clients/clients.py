"""How each client is started, and how the scripted model works its tools."""

import platform
from dataclasses import dataclass
from pathlib import Path

from harness import INSTALLED, Json

SYSTEM = f"{platform.system().lower()}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"


@dataclass(frozen=True)
class Client:
    name: str
    agent: str
    # None for Kiro, which needs an account: fake-kiro-cli stands in.
    binary: Path | None
    home_variable: str
    # The arguments before a prompt, to begin a session and to go on with it. "{id}" is the session's id.
    begin: str
    go_on: str
    # Tool steps. "{command}", "{file}" and "{text}" are filled in.
    shell: Json
    write: Json
    # The stand-in's version.
    version: str = ""

    @property
    def program(self) -> str:
        return self.binary.name if self.binary else "kiro-cli"

    def __str__(self) -> str:
        return self.name


def step(tool: str, **arguments: str) -> Json:
    return {"tool": tool, "input": arguments}


def script(source: str) -> Json:
    return {"tool": "exec", "namespace": "functions", "input": f"text(await tools.{source})"}


def kiro(name: str, version: str, engine: str, shell: str, write: Json) -> Client:
    start = f"chat {engine}"
    run = step(shell, command="{command}")
    return Client(name, "kiro", None, "KIRO_HOME", start, f"{start} --resume-id {{id}}", run, write, version)


KIRO_CLASSIC = kiro(
    "kiro_classic",
    "2.6.0",
    "--legacy-ui",
    "execute_bash",
    step("fs_write", command="create", path="{file}", file_text="{text}"),
)
CODEX = Client(
    name="codex",
    agent="codex",
    binary=INSTALLED / "codex/node_modules/.bin/codex",
    home_variable="CODEX_HOME",
    begin="exec --json --dangerously-bypass-approvals-and-sandbox",
    go_on="exec resume {id}",
    shell=script("exec_command({cmd: '{command}'})"),
    write=script("apply_patch('*** Begin Patch\\n*** Add File: {file}\\n+{text}\\n*** End Patch')"),
)
EVERY_CLIENT = [
    KIRO_CLASSIC,
    kiro("kiro_v2", "3.3.0", "--v2", "shell", step("write", command="create", path="{file}", content="{text}")),
    kiro("kiro_v3", "3.3.0", "--v3", "execute_bash", step("fs_write", path="{file}", text="{text}")),
    Client(
        name="opencode1",
        agent="opencode",
        binary=INSTALLED / f"opencode/node_modules/opencode-{SYSTEM}/bin/opencode",
        home_variable="OPENCODE_DB",
        begin="run --format json --title chat",
        go_on="run --session {id}",
        shell=step("bash", command="{command}", description="Run it"),
        write=step("write", filePath="{file}", content="{text}"),
    ),
    Client(
        name="opencode2",
        agent="opencode",
        binary=INSTALLED / f"opencode2/node_modules/@opencode/cli-{SYSTEM}/bin/opencode",
        home_variable="OPENCODE_DB",
        begin="run --format json --title chat",
        go_on="run --session {id}",
        shell=step("shell", command="{command}"),
        write=step("write", path="{file}", content="{text}"),
    ),
    Client(
        name="claude",
        agent="claude",
        binary=INSTALLED / "claude/node_modules/.bin/claude",
        home_variable="CLAUDE_CONFIG_DIR",
        begin="--allowedTools Bash,Write --session-id {id} -p",
        go_on="--resume {id} -p",
        shell=step("Bash", command="{command}"),
        write=step("Write", file_path="{file}", content="{text}"),
    ),
    CODEX,
    Client(
        name="gemini",
        agent="gemini",
        binary=INSTALLED / "gemini/node_modules/.bin/gemini",
        home_variable="GEMINI_CLI_HOME",
        begin="--yolo --session-id {id} -p",
        go_on="--yolo --resume {id} -p",
        shell=step("run_shell_command", command="{command}"),
        write=step("write_file", file_path="{file}", content="{text}"),
    ),
]
