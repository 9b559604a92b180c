"""Runs a command that may be killed, and then completes it as the documentation tells the user to."""

import random

from .context import Context
from .oracle import check_recoverable
from .sandbox import KillPoint

KILL_PROBABILITY = 0.7
# Groups of equivalent syscalls, each with the approximate number of calls that a long command makes.
SYSCALL_GROUPS = [
    (("rename", "renameat", "renameat2"), 16),
    (("rename", "renameat", "renameat2"), 8),
    (("unlink", "unlinkat"), 10),
    (("fsync", "fdatasync"), 20),
    (("write",), 24),
    (("pwrite64",), 12),
    (("mkdir", "mkdirat"), 8),
]


def choose_kill_point(rng: random.Random, probability: float = KILL_PROBABILITY) -> KillPoint | None:
    """Return a random kill point with `probability`, and otherwise `None`."""
    syscalls, call_count = rng.choice(SYSCALL_GROUPS)
    kill_point = KillPoint(syscalls, rng.randint(1, rng.choice([call_count // 2, call_count])))
    return kill_point if rng.random() < probability else None


def run_interruptible(context: Context, *arguments: str, may_fail: bool = False) -> bool:
    """Run a command to completion, possibly through a kill, `doctor --fix` and a rerun. Return whether it was killed.

    The caller first removes from the model's recoverable words those that the command is allowed to erase.
    """
    # All choices precede the command, so that they do not depend on whether the kill point is reached.
    kill_point = choose_kill_point(context.rng)
    doctor_kill_point = choose_kill_point(context.rng, probability=0.25)
    is_rerun_first = context.rng.random() < 0.25
    if not context.run(*arguments, kill_point=kill_point, may_fail=may_fail).is_killed:
        return False
    check_recoverable(context, search_count=1, is_interrupted=True)
    if is_rerun_first:
        context.run(*arguments, may_fail=True)
    if context.run("doctor", "--fix", "--yes", kill_point=doctor_kill_point).is_killed:
        context.run("doctor", "--fix", "--yes")
    # The id is unknown if the work is already done.
    context.run(*arguments, may_fail=True)
    return True
