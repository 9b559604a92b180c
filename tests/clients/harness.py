"""What the client drivers, the suite and the benchmarks share: throwaway homes, and running a client against a mock."""

import argparse
import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

TOOLS = Path(__file__).resolve().parent
REPOSITORY = TOOLS.parent.parent
INSTALLED = Path(os.environ.get("RETHREAD_CLIENTS") or Path.home() / ".cache/rethread-clients").absolute()
TIMED_OUT = 124
TERMINATION_TIMEOUT = 5


def built_rethread(profile: str) -> Path:
    binary = Path(os.environ.get("RETHREAD") or REPOSITORY / "target" / profile / "rethread").resolve()
    if not binary.is_file():
        sys.exit(f"{binary} is missing: run `cargo build{' --release' * (profile == 'release')}`, or set RETHREAD")
    return binary


def is_account_home(path: Path) -> bool:
    try:
        return path.resolve() == Path(pwd.getpwuid(os.getuid()).pw_dir).resolve()
    except KeyError:  # A container's user may have no passwd entry.
        return False


def throwaway_environment(root: Path) -> dict[str, str]:
    """Fills `root` with an empty home and a PATH that has the usual programs, but no agent of this machine."""
    for folder in ("home", "bin", "tmp"):
        (root / folder).mkdir()
    (root / "bin/python3").symlink_to(Path(sys.executable).resolve())
    for name in ("sh", "bash", "env", "git", "cat", "ls", "ps", "sleep", "uname", "rg", "tmux", "node"):
        if found := shutil.which(name):
            (root / "bin" / name).symlink_to(found)
    return {
        "HOME": str(root / "home"),
        "PATH": str(root / "bin"),
        "TMPDIR": str(root / "tmp"),
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        "RETHREAD_BACKGROUND": "0",
    }


class Response(NamedTuple):
    status: int
    content_type: str
    body: str


def plain(value: Json, status: int = 200) -> Response:
    return Response(status, "application/json", json.dumps(value))


def event_stream(frames: list[str]) -> Response:
    return Response(200, "text/event-stream", "".join(f"{frame}\n\n" for frame in frames))


def serve(respond: Callable[[str, str, bytes], Response]) -> str:
    """Answers each (method, target, body) on a free loopback port until this process ends. Returns the URL."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def log_message(self, format: str, *args: object) -> None:
            pass

        def handle(self) -> None:
            with suppress(ConnectionError):  # Clients hang up whenever they like.
                super().handle()

        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            # 426 makes Codex fall back from WebSocket to HTTP at once.
            response = plain({}, 426) if self.headers.get("Upgrade") else respond(self.command, self.path, body)
            data = response.body.encode()
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = answer

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


@dataclass
class Run:
    """One start of a real client, as its driver's command line asks for it."""

    binary: Path
    arguments: list[str]
    home: Path
    cwd: Path
    rules: list[Json]
    record_file: Path | None
    extra_env: dict[str, str]
    timeout: float

    def record(self, request: Json) -> None:
        if self.record_file:
            with self.record_file.open("ab", buffering=0) as out:  # One write, so that threads cannot interleave.
                out.write(json.dumps(request).encode() + b"\n")

    def environment(self) -> dict[str, str]:
        node = shutil.which("node")  # npm's launchers need it.
        search = [*([str(Path(node).resolve().parent)] if node else []), "/usr/local/bin", "/usr/bin", "/bin"]
        (self.home / ".scratch").mkdir(parents=True, exist_ok=True)
        return {
            "HOME": str(self.home),
            "PWD": str(self.cwd),
            "TMPDIR": str(self.home / ".scratch"),
            "PATH": os.pathsep.join(dict.fromkeys(search)),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TZ": "UTC",
            "GIT_CONFIG_NOSYSTEM": "1",
        } | self.extra_env

    def start(self, env: dict[str, str]) -> int:
        """Returns the client's exit status. Whatever it started in its process group ends with it."""
        child = subprocess.Popen([self.binary, *self.arguments], cwd=self.cwd, env=env, start_new_session=True)

        def signal_group(number: int, _frame: object = None) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH):
            signal.signal(number, signal_group)
        try:
            status = child.wait(self.timeout or None)
            return 128 - status if status < 0 else status
        except subprocess.TimeoutExpired:
            print(f"{self.binary.name} was still running after {self.timeout:g} s", file=sys.stderr)
            signal_group(signal.SIGTERM)
            time.sleep(1)
            return TIMED_OUT
        finally:
            signal_group(signal.SIGKILL)
            child.wait()


def read_live_pid(pid_file: Path) -> int | None:
    """Returns the `pid` field of the JSON file `pid_file`, if that process is running."""
    try:
        pid = int(json.loads(pid_file.read_bytes())["pid"])
    except (OSError, ValueError, KeyError):
        return None
    return pid if is_running(pid) else None


def is_running(pid: int) -> bool:
    """Returns whether process `pid` exists and is no zombie."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def terminate_process(pid: int) -> None:
    """Sends SIGTERM to `pid`, then SIGKILL after TERMINATION_TIMEOUT seconds, and waits until it has exited."""
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pid, signal_number)
        deadline = time.monotonic() + TERMINATION_TIMEOUT
        while time.monotonic() < deadline:
            if not is_running(pid):
                return
            time.sleep(0.05)


@contextmanager
def terminate_started_daemons(pid_files: list[Path]) -> Iterator[None]:
    """Ends the daemons that record themselves in `pid_files` during the block. They leave the client's process group.

    A file that is unchanged names another run's daemon, or a stale pid, and is ignored.
    """

    def read_content(pid_file: Path) -> bytes | None:
        return pid_file.read_bytes() if pid_file.exists() else None

    previous_contents = {pid_file: read_content(pid_file) for pid_file in pid_files}
    try:
        yield
    finally:
        for pid_file, previous_content in previous_contents.items():
            if read_content(pid_file) != previous_content and (pid := read_live_pid(pid_file)):
                terminate_process(pid)


def driver_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--bin", required=True, type=Path, metavar="FILE", help="the client's executable (PATH is never searched)")
    add("--home", required=True, type=Path, metavar="DIR", help="a throwaway HOME; your own is refused")
    add("--cwd", required=True, type=Path, metavar="DIR", help="the project folder to run in")
    add("--record", type=Path, metavar="FILE", help="where to write the requests (overwritten)")
    add("--script", type=Path, metavar="FILE", help="rules for the mock's answers")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="a variable for the client; repeatable")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="default 120; 0 for none")
    return parser


@contextmanager
def requested_run(parser: argparse.ArgumentParser) -> Iterator[tuple[Run, argparse.Namespace]]:
    """Reads the command line. A bad file or setting, here or in the block, is a usage error."""
    argv = sys.argv[1:]
    split = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:split])
    binary, home, cwd = options.bin.absolute(), options.home.resolve(), options.cwd.resolve()
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        parser.error(f"--bin {binary} is not an executable file")
    if not cwd.is_dir():
        parser.error(f"--cwd {cwd} is not a folder")
    if is_account_home(home) or home == Path.home().resolve():
        parser.error("--home is your own home folder; give a throwaway one")
    if not all("=" in pair for pair in options.env):
        parser.error("--env takes NAME=VALUE")
    try:
        rules = load_rules(options.script, cwd) if options.script else []
        if options.record:
            options.record.write_bytes(b"")
        extra = dict(pair.split("=", 1) for pair in options.env)
        yield Run(binary, argv[split + 1 :], home, cwd, rules, options.record, extra, options.timeout), options
    except (OSError, ValueError) as error:
        parser.error(str(error))


def load_rules(path: Path, cwd: Path) -> list[Json]:
    try:
        rules = json.loads(path.read_text("utf-8-sig").replace("{cwd}", json.dumps(str(cwd))[1:-1]))
    except json.JSONDecodeError as error:
        raise ValueError(f"--script {path} is not JSON: {error}") from None
    if not isinstance(rules, list) or not all(isinstance(r, dict) and isinstance(r.get("when"), str) for r in rules):
        raise ValueError('--script must be a list of {"when": TEXT, "steps": [...]}')
    if any("tool" in step and "input" not in step for rule in rules for step in rule.get("steps", [])):
        raise ValueError('a "tool" step needs an "input"')
    return rules
