"""Actions that change the clock."""

from ..context import Context
from ..sandbox import DAY

MAINTENANCE_COMMANDS = [("list",), ("history",), ("doctor",), ("enrich", "--local"), ("list", "--trash")]


def advance_clock(context: Context) -> None:
    """Let days pass without a command."""
    days = context.rng.choice([2, 8, 20, 31, 31, 45, 100])
    context.sandbox.record(f"clock +{days} days")
    context.sandbox.clock_offset += days * DAY


def jump_clock_and_return(context: Context) -> None:
    """Run commands under a clock that is wrongly ahead, and then correct it. Nothing may expire."""
    sandbox = context.sandbox
    context.run("list")
    correct_offset = sandbox.clock_offset
    # A short jump protects the first command only, and a long jump all commands for 7 days.
    for days in context.rng.choice([[40], [1500, 1500, 1503, 1503]]):
        sandbox.record(f"clock is {days} days ahead")
        sandbox.clock_offset = correct_offset + days * DAY
        sandbox.run(*context.rng.choice(MAINTENANCE_COMMANDS))
    context.model.last_command_time = sandbox.get_time()
    sandbox.record("clock is correct")
    sandbox.clock_offset = correct_offset
