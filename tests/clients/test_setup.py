"""After `setup` the clients' own sweeps delete nothing, and the clients connect to the MCP server that it registers."""

import json
import os
import re
import shlex
import time
import uuid
from pathlib import Path

from clients import EVERY_CLIENT, Client
from pane import pane
from world import RETHREAD, World, filled, for_each, wait_until

CLIENTS = {client.name: client for client in EVERY_CLIENT}
CLAUDE, GEMINI = CLIENTS["claude"], CLIENTS["gemini"]
SESSION_AGE_SECONDS = 400 * 86400
# Claude Code sweeps ten minutes after its first prompt, so its clock runs this much faster.
CLOCK_SPEED = 30


class Expiry(World):
    def setUp(self):
        super().setUp()
        self.shop = self.project("shop")

    def create_old_session(self, client: Client) -> Path:
        session_id = self.say(client, self.shop, "alpaca", "An alpaca hums.")
        [log] = [
            *self.home.glob(f".claude/projects/*/{session_id}.jsonl"),
            *self.home.rglob(f"*-{session_id[:8]}.jsonl"),
        ]
        old_time = time.time() - SESSION_AGE_SECONDS
        timestamp = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(old_time))
        log.write_text(re.sub(r'(?<="lastUpdated":")[^"]+', timestamp, log.read_text("utf-8")), "utf-8")
        os.utime(log, (old_time, old_time))
        return log

    def run_sweep(self, client: Client) -> None:
        if client is GEMINI:
            # The sweep runs in the background at startup.
            self.say(client, self.shop, "hello", "Hello.", tools=[filled(client.shell, command="sleep 1")])
            return
        library = next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"), None)
        self.assertIsNotNone(library, "install the faketime package")
        marker = self.home / ".claude/.last-cleanup"
        marker.unlink(missing_ok=True)
        command = self.command(client, self.shop, {"LD_PRELOAD": str(library), "FAKETIME": f"+0 x{CLOCK_SPEED}"})
        with pane(self.root, self.env, shlex.join([*command, "hello"]), 120, 30) as terminal:
            wait_until(marker.exists)
            self.assertTrue(marker.exists(), f"the sweep did not run:\n{terminal.tmux('capture-pane', '-p')}")

    @for_each([CLAUDE, GEMINI])
    def test_an_old_session_survives_the_sweep_only_after_setup(self, client):
        log = self.create_old_session(client)
        self.call([RETHREAD, "setup", "--yes"])
        self.run_sweep(client)
        self.assertTrue(log.exists())
        self.call([RETHREAD, "undo", "--yes"])
        self.run_sweep(client)
        self.assertFalse(log.exists())

    def test_setup_also_disables_geminis_max_count(self):
        logs = [self.create_old_session(GEMINI)]
        settings_path = self.home / ".gemini/settings.json"
        settings = json.loads(settings_path.read_text("utf-8"))
        settings["general"]["sessionRetention"] = {"enabled": True, "maxAge": "9999d", "maxCount": 1}
        settings_path.write_text(json.dumps(settings), "utf-8")
        self.call([RETHREAD, "setup", "--yes"])
        logs.append(self.create_old_session(GEMINI))
        self.run_sweep(GEMINI)
        self.assertEqual([log.exists() for log in logs], [True, True])
        self.call([RETHREAD, "undo", "--yes"])
        self.run_sweep(GEMINI)
        self.assertEqual([log.exists() for log in logs], [False, False])


class Offers(World):
    # The Codex driver rewrites config.toml on each run, which would drop the registration.
    @for_each([client for client in EVERY_CLIENT if client.binary and client.agent != "codex"])
    def test_the_client_is_given_the_tools_of_the_registered_server(self, client):
        shop = self.project("shop")
        self.say(client, shop, "alpaca", "An alpaca hums.")
        with pane(self.root, self.env, f"{RETHREAD} setup; echo ENDED $?; sleep 600", 200, 50) as terminal:
            answers = {"session expiry?": "n"} if client in (CLAUDE, GEMINI) else {}
            answers |= {"over MCP": "y", "commands?": "y", "Download": "n"}
            for question, answer in answers.items():
                terminal.wait_for(question)
                terminal.press(answer, "Enter")
            terminal.wait_for("ENDED 0")
        summaries = [operation["summary"] for operation in self.ask("history")]
        self.assertEqual(summaries, ["install the skill", "register the MCP server"])
        record = self.root / "record"
        command = self.command(client, shop, {}, "--record", str(record))
        self.call([*command, *client.begin.format(id=uuid.uuid4()).split(), "hello"], cwd=shop)
        self.assertIsNotNone(re.search(r"rethread[_.]+search", record.read_text("utf-8")))
