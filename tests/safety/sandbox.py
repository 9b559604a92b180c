"""A temporary home in which rethread runs with a simulated clock and injected kills."""

import glob
import shlex
import shutil
import signal
import subprocess
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HOUR = 3600
DAY = 24 * HOUR
COMMAND_TIMEOUT_SECONDS = 120
MAX_LOGGED_COMMAND_LENGTH = 130
# 3 means that the command completed and left a decision to the user.
SUCCESS_STATUSES = (0, 3)
REFUSAL_STATUS = 1


class Violation(Exception):
    """rethread broke an invariant. `category` stays constant while a failing run is minimized."""

    def __init__(self, category: str, details: str) -> None:
        super().__init__(f"{category}: {details}")
        self.category = category


@dataclass(frozen=True)
class KillPoint:
    """Sends SIGKILL when any one thread makes call number `call_number` of one of `syscalls`."""

    syscalls: tuple[str, ...]
    call_number: int


@dataclass(frozen=True)
class Result:
    """The exit status and output of one command."""

    status: int
    stdout: str
    stderr: str

    @property
    def is_killed(self) -> bool:
        return self.status == -signal.SIGKILL

    @property
    def is_success(self) -> bool:
        return self.status in SUCCESS_STATUSES


def find_program(name: str) -> str:
    """Return the path of the program `name`, or exit if it is not installed."""
    path = shutil.which(name)
    if path is None:
        raise SystemExit(f"{name} is not installed")
    return path


def find_libfaketime() -> str:
    """Return the path of libfaketime, or exit if it is not installed."""
    paths = glob.glob("/usr/lib*/faketime/libfaketime.so.1") + glob.glob("/usr/lib/*/faketime/libfaketime.so.1")
    if not paths:
        raise SystemExit("libfaketime is not installed")
    return paths[0]


class Sandbox:
    """HOME and TMPDIR below `directory`, the clock, and the log of all that happened there."""

    def __init__(self, binary: Path, directory: Path) -> None:
        self.binary = binary
        self.root = directory / "root"
        self.home = self.root / "home"
        self.temp_directory = self.root / "tmp"
        self.home.mkdir(parents=True)
        self.temp_directory.mkdir()
        self.clock_offset = 0
        self.log: list[str] = []
        self.kill_count = 0
        self.is_copy = False
        self.libfaketime = find_libfaketime()

    def get_time(self) -> float:
        """Return the time that rethread and the simulated agents see."""
        return time.time() + self.clock_offset

    def record(self, message: str) -> None:
        """Add `message` to the log of the current step."""
        self.log.append(f"      {'(on a copy) ' if self.is_copy else ''}{message}")

    def build_argv(self, arguments: tuple[str, ...], kill_point: KillPoint | None) -> list[str]:
        """Return the command line that runs rethread with `arguments` in a minimal environment."""
        environment = {
            "HOME": self.home,
            "TMPDIR": self.temp_directory,
            # The directory does not exist, so no installed agent can be started.
            "PATH": self.root / "bin",
            "LANG": "C.UTF-8",
            "RETHREAD_BACKGROUND": "0",
            "HF_HUB_OFFLINE": "1",
            "LD_PRELOAD": self.libfaketime,
            "FAKETIME": f"{self.clock_offset:+d}",
            "NO_FAKE_STAT": "1",
            "DONT_FAKE_MONOTONIC": "1",
        }
        argv = [find_program("env"), *(f"{name}={value}" for name, value in environment.items())]
        argv += [str(self.binary), *arguments]
        if kill_point is None:
            return argv
        # The "?" makes strace skip a syscall that this architecture lacks.
        syscalls = ",".join(f"?{name}" for name in kill_point.syscalls)
        injection = f"inject={syscalls}:signal=KILL:when={kill_point.call_number}"
        # With -D, strace is a grandchild, and the started process is rethread itself.
        options = ["-D", "-f", "-qq", "-o", "/dev/null", "-e", f"trace={syscalls}", "-e", injection]
        return [find_program("strace"), *options, *argv]

    def run(self, *arguments: str, kill_point: KillPoint | None = None, may_fail: bool = False) -> Result:
        """Run rethread. Raise `Violation` if it crashes, or if it refuses and `may_fail` is false."""
        argv = self.build_argv(arguments, kill_point)
        pipe = subprocess.PIPE
        with subprocess.Popen(
            argv, cwd=self.home, env={}, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, errors="replace"
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                raise Violation("timeout", shlex.join(arguments)) from None
        result = Result(process.returncode, stdout, stderr)
        command = textwrap.shorten(f"rethread {shlex.join(arguments)}", width=MAX_LOGGED_COMMAND_LENGTH)
        if kill_point is not None and result.is_killed:
            self.kill_count += 1
            self.record(f"{command}  -> killed at {kill_point.syscalls[0]} {kill_point.call_number}")
            remove_faketime_objects(process.pid)
        elif result.is_success:
            self.record(command)
        else:
            self.record(f"{command}  -> status {result.status}: {' '.join(stderr.split())[-300:]}")
            if not (may_fail and result.status == REFUSAL_STATUS):
                raise Violation(f"{arguments[0]} failed", stderr.strip())
        return result

    @contextmanager
    def use_copy(self) -> Iterator[None]:
        """Replace the files by a copy at the same path, and put the originals back on exit."""
        original = self.root.rename(self.root.with_name("original"))
        shutil.copytree(original, self.root, symlinks=True)
        self.is_copy = True
        try:
            yield
        finally:
            self.is_copy = False
            shutil.rmtree(self.root)
            original.rename(self.root)


def remove_faketime_objects(pid: int) -> None:
    """Remove the shared memory that libfaketime created for the killed process `pid`."""
    for name in (f"faketime_shm_{pid}", f"sem.faketime_sem_{pid}"):
        Path("/dev/shm", name).unlink(missing_ok=True)
