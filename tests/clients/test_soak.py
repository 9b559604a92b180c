"""Real clients write while searches, the worker and repairs run and are killed at random. Nothing is lost."""

import json
import random
import subprocess
import threading
import time
from contextlib import suppress

from clients import EVERY_CLIENT
from world import RETHREAD, World

CLIENTS = [client for client in EVERY_CLIENT if client.name in ("kiro_v2", "opencode1", "claude", "codex")]
ROUNDS = 3


class Soak(World):
    def churn(self, seed: int, commands: list[list[str]], is_over: threading.Event, statuses: list[int]) -> None:
        chance = random.Random(seed)
        while not is_over.is_set():
            argv, nothing = [RETHREAD, *chance.choice(commands)], subprocess.DEVNULL
            with subprocess.Popen(
                argv, env=self.env, cwd=self.home, stdin=nothing, stdout=nothing, stderr=nothing
            ) as run:
                with suppress(subprocess.TimeoutExpired):
                    run.wait(chance.expovariate(3))
                run.kill()
            statuses.append(run.returncode)
            time.sleep(0.05)

    def test_random_kills_lose_no_turn_and_leave_no_lock(self):
        self.ask("config", "semantic.model", "none")
        busy, here, there = (self.project(name) for name in ("busy", "here", "there"))
        resting = {self.say(client, here, f"resting{client.name}", "Done."): client for client in CLIENTS}
        reading = [["search", "turn"], ["search", "absent"], ["enrich", "--local"], ["enrich", "--local", "--rebuild"]]
        repairs = [
            ["relink", "--old", str(old), "--new", str(new), "--yes"] for old, new in [(here, there), (there, here)]
        ]
        is_over, statuses = threading.Event(), []
        groups = [reading, [*repairs, ["undo", "--yes"]]]
        threads = [threading.Thread(target=self.churn, args=[*it, is_over, statuses]) for it in enumerate(groups)]
        sessions = dict.fromkeys(client.name for client in CLIENTS)
        try:
            for thread in threads:
                thread.start()
            for number in range(ROUNDS):
                for client in CLIENTS:
                    prompt = f"turn {client.name}x{number}"
                    sessions[client.name] = self.say(client, busy, prompt, "Done.", session=sessions[client.name])
        finally:
            is_over.set()
            for thread in threads:
                thread.join()
        self.assertTrue({0, -9} <= set(statuses) <= {0, 1, 3, -9}, statuses)
        self.call([RETHREAD, *repairs[0]])
        self.assertEqual(json.loads(self.call([RETHREAD, "--json", "doctor"]).stdout), [])
        for session, client in resting.items():
            self.say(client, there, "onward", "Done.", session=session)
        turns = {session["full_id"]: (session["turns"], session["dir"]) for session in self.ask("list")}
        wanted = dict.fromkeys(resting, (2, str(there))) | dict.fromkeys(sessions.values(), (ROUNDS, str(busy)))
        self.assertEqual(turns, wanted)
        for name, session in sessions.items():
            self.assertEqual(self.found(f'"{name}x{ROUNDS - 1}"'), [session])
