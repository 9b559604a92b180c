"""What the clients' default settings bring: background servers, idle terminals, and a choice of providers."""

import json
import os
import re
import shlex
import shutil
import signal
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from clients import CODEX, EVERY_CLIENT
from harness import is_running, read_live_pid
from pane import pane
from world import RETHREAD, World, for_each, wait_until

OPENCODES = [client for client in EVERY_CLIENT if client.agent == "opencode"]
[GEMINI] = [client for client in EVERY_CLIENT if client.agent == "gemini"]
[CLAUDE] = [client for client in EVERY_CLIENT if client.agent == "claude"]
MARKER = "xylophonewombat"
ANSWER = json.dumps({"name": "Alpaca care", "topics": [{"title": "Shearing", "summary": "In May.", "turns": [1]}]})


class DefaultsWorld(World):
    def build_shell_command(self, client, cwd, script, *options):
        """Returns a command that runs `script` under the driver of `client`, with the client and rethread on PATH."""
        programs = self.root / "real"
        if not programs.exists():
            programs.mkdir()
            (programs / client.program).symlink_to(client.binary)
            (programs / "rethread").symlink_to(RETHREAD)
        path = os.pathsep.join(map(str, [programs, Path(shutil.which("node")).resolve().parent, self.env["PATH"]]))
        env = {"PATH": path, "RETHREAD_BACKGROUND": "0"}
        return [*self.command(replace(client, binary=Path("/bin/sh")), cwd, env, *options), "-c", script]

    @contextmanager
    def open_terminal(self, argv):
        """Runs a driver in a terminal. On exit, ends the driver and waits for it, so that it can end its daemons."""
        with pane(self.root, self.env, f"exec {shlex.join(argv)}", 160, 50) as terminal:
            terminal.tmux("set", "-g", "remain-on-exit", "on")
            driver_pid = int(terminal.tmux("display", "-p", "#{pane_pid}"))
            try:
                yield terminal
            finally:
                if is_running(driver_pid):
                    os.kill(driver_pid, signal.SIGTERM)
                wait_until(lambda: not is_running(driver_pid))

    def wait_for_text(self, terminal, text):
        wait_until(lambda: re.search(f"{re.escape(text)}|Pane is dead", terminal.tmux("capture-pane", "-p", "-J")))
        screen = terminal.tmux("capture-pane", "-p", "-J")
        self.assertIn(text, screen)
        return screen

    def find_files_with(self, word):
        files = (path for path in self.home.rglob("*") if path.is_file() and "packages" not in path.parts)
        return [path for path in files if word.encode() in path.read_bytes()]


class Daemon(DefaultsWorld):
    def test_private_codex_is_erased_while_the_daemon_runs(self):
        shop = self.project("shop")
        script = (
            f"codex alpaca; clear; echo first ended; rethread private --agent codex -- {MARKER}; echo exit $?; sleep 99"
        )
        with self.open_terminal(self.build_shell_command(CODEX, shop, script)) as terminal:
            self.wait_for_text(terminal, "Mock reply")
            daemon_pid = read_live_pid(self.home / ".codex/app-server-daemon/daemon.pid")
            [session] = self.ask("list")
            refusal = self.call([RETHREAD, "delete", session["full_id"], "--yes"], status=1).stderr
            self.assertIn(f"background server (process {daemon_pid})", refusal)
            terminal.press("C-d")
            wait_until(lambda: re.search(f"(?i)trust|{MARKER}", terminal.tmux("capture-pane", "-p", "-J")))
            if re.search("(?i)trust", terminal.tmux("capture-pane", "-p", "-J")):
                terminal.press("Enter")
            self.wait_for_text(terminal, MARKER)
            self.wait_for_text(terminal, "Mock reply")
            self.assertTrue(self.find_files_with(MARKER))
            terminal.press("C-d")
            screen = self.wait_for_text(terminal, "exit ")
            self.assertIn("exit 0", screen)
            self.assertTrue(is_running(daemon_pid))
            self.assertEqual(self.find_files_with(MARKER), [], screen)
        self.assertFalse(is_running(daemon_pid))


class IdleClient(DefaultsWorld):
    @for_each(OPENCODES)
    def test_delete_refuses_only_the_session_that_opencode_shows(self, client):
        shop = self.project("shop")
        older, shown = (self.say(client, shop, word, f"{word}-answer") for word in ("alpaca", "bison"))
        with self.open_terminal([*self.command(client, shop, {}), "--continue"]) as terminal:
            self.wait_for_text(terminal, "bison-answer")
            shop.rename(shop.with_name("store"))
            self.assertRegex(self.call([RETHREAD, "delete", shown, "--yes"], status=1).stderr, r"process \d+")
            self.call([RETHREAD, "delete", older, "--yes"])
        self.call([RETHREAD, "delete", shown, "--yes"])

    def test_delete_refuses_a_session_of_gemini_in_a_renamed_directory(self):
        shop = self.project("shop")
        session = self.say(GEMINI, shop, "alpaca", "An alpaca hums.")
        with self.open_terminal([*self.command(GEMINI, shop, {}), "--resume", "latest"]) as terminal:
            self.wait_for_text(terminal, "An alpaca hums.")
            shop.rename(shop.with_name("store"))
            self.assertRegex(self.call([RETHREAD, "delete", session, "--yes"], status=1).stderr, r"process \d+")


class SessionModel(DefaultsWorld):
    """The session uses the model local-1, which is not the client's default."""

    def setUp(self):
        super().setUp()
        self.shop = self.project("shop")
        self.ask("config", "semantic.model", "none")

    def run_script(self, client, script, status=0):
        """Runs `script` under the driver; returns its result, and the path and the model of each model request."""
        rules, record = self.root / "rules", self.root / "record"
        rules.write_text(
            json.dumps([{"when": "", "side": side, "steps": [{"text": ANSWER}]} for side in (False, True)])
        )
        command = self.build_shell_command(client, self.shop, script, "--script", rules, "--record", record)
        return self.call(command, status=status), self.read_requests()

    def read_requests(self, main_only=False):
        requests = [json.loads(line) for line in (self.root / "record").read_text().splitlines()]
        requests = [request for request in requests if "body" in request and (request["main"] or not main_only)]
        return {(request.get("path"), request["body"]["model"]) for request in requests}

    def cut_session(self, session):
        return json.loads(self.call([RETHREAD, "--json", "resume", session, "--turns", "1"]).stdout)["full_id"]

    @for_each(OPENCODES)
    def test_opencode_keeps_the_model_or_sends_nothing(self, client):
        config = self.home / ".config/opencode/opencode.json"
        config.parent.mkdir(parents=True)
        config.write_text(json.dumps({"provider": {"mock": {"models": {"local-1": {"tool_call": True}}}}}))
        self.run_script(client, "opencode run --title chat --model mock/local-1 alpaca")
        [session] = [session["full_id"] for session in self.ask("list")]
        self.say(client, self.shop, "bison", "The default model answers.")
        _, requests = self.run_script(client, f"opencode run --session {self.cut_session(session)} onward")
        self.assertEqual(requests, {(None, "local-1")})
        result, requests = self.run_script(client, f"rethread enrich {session}")
        self.assertEqual(requests, {(None, "local-1")})
        self.assertIn("opencode (mock/local-1)", result.stderr)
        config.unlink()
        self.assertEqual(self.run_script(client, f"rethread enrich --force {session}", status=3)[1], set())

    def test_codex_keeps_the_provider_or_sends_nothing(self):
        # The mock's port changes with each run, and the driver writes it to config.toml.
        define_provider = r"""
            while read -r key _ value; do [ "$key" = openai_base_url ] && url=${value%?}; done < ~/.codex/config.toml
            printf '[model_providers.lab]\nname = "Lab"\nbase_url = %s/lab"\n' "$url" >> ~/.codex/config.toml
        """
        expected = {("/v1/lab/responses", "local-1")}
        _, requests = self.run_script(CODEX, f"{define_provider} codex exec -c model_provider=lab -m local-1 alpaca")
        self.assertEqual(requests, expected)
        [session] = [session["full_id"] for session in self.ask("list")]
        result, requests = self.run_script(CODEX, f"{define_provider} rethread enrich {session}")
        self.assertEqual(requests, expected)
        self.assertIn("Codex (lab/local-1)", result.stderr)
        self.assertEqual(self.run_script(CODEX, f"rethread enrich --force {session}", status=3)[1], set())
        script = f"{define_provider} rethread resume {session} --turns 1 -- onward"
        with self.open_terminal(
            self.build_shell_command(CODEX, self.shop, script, "--record", self.root / "record")
        ) as terminal:
            self.wait_for_text(terminal, "Mock reply")
        self.assertEqual(self.read_requests(main_only=True), expected)

    def test_codex_uses_the_profile_that_defines_the_provider(self):
        define_profile = r"""
            while read -r key _ value; do [ "$key" = openai_base_url ] && url=${value%?}; done < ~/.codex/config.toml
            printf 'model_provider = "lab"\n[model_providers.lab]\nname = "Lab"\nbase_url = %s/lab"\n' "$url" \
                > ~/.codex/lab.config.toml
            printf '[mcp_servers.mine]\ncommand = "sh"\nargs = ["-c", ": > %s/started"]\n' "$HOME" \
                >> ~/.codex/lab.config.toml
        """
        self.run_script(CODEX, f"{define_profile} codex exec --profile lab -m local-1 alpaca")
        (self.home / "started").unlink(missing_ok=True)
        _, requests = self.run_script(CODEX, f"{define_profile} rethread enrich")
        self.assertEqual(requests, {("/v1/lab/responses", "local-1")})
        self.assertFalse((self.home / "started").exists())

    def test_claude_keeps_a_local_server_or_sends_nothing(self):
        define_server = (
            """printf '{"env": {"ANTHROPIC_BASE_URL": "%s/lab"}}' "$ANTHROPIC_BASE_URL" > ~/.claude/settings.json;"""
        )
        self.run_script(CLAUDE, f"{define_server} cd {self.shop}; claude --model local-1 -p alpaca")
        result, requests = self.run_script(CLAUDE, f"{define_server} rethread enrich")
        self.assertEqual(requests, {("/lab/v1/messages", "local-1")})
        self.assertIn("Claude Code (local-1 at 127.0.0.1)", result.stderr)
        (self.home / ".claude/settings.json").unlink()
        self.install(CLAUDE)
        self.assertIn("the session is not sent", self.call([RETHREAD, "enrich", "--force"], status=3).stderr)
