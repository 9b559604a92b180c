"""opencode and Codex, whose databases rethread writes to: each must go on with what was moved or mended."""

import json
import shutil
import sqlite3
from contextlib import closing

from clients import CODEX, EVERY_CLIENT
from harness import TOOLS
from world import RETHREAD, World, filled, for_each

OPENCODE1, OPENCODE2 = (client for client in EVERY_CLIENT if client.agent == "opencode")
LATEST = {"opencode1": "run --continue", "opencode2": "run --continue", "codex": "exec resume --last"}
FIXTURES = TOOLS.parent / "fixtures"
OPENCODE_DB, CODEX_DB = ".local/share/opencode/opencode.db", ".codex/state_5.sqlite"


class Databases(World):
    def continued(self, client, cwd):
        """What the model is sent when the client goes on with the directory's latest session."""
        record = self.root / "record"
        self.call([*self.command(client, cwd, {}, "--record", record), *LATEST[client.name].split(), "onward"], cwd=cwd)
        return record.read_text()

    def sql(self, database, script):
        with closing(sqlite3.connect(self.home / database)) as rows:
            rows.executescript(script)

    def fix(self, kind):
        findings = json.loads(self.call([RETHREAD, "--json", "doctor"], status=3).stdout)
        self.assertEqual({finding["kind"] for finding in findings}, {kind})
        self.call([RETHREAD, "doctor", "--fix", "--yes"])

    def rollout(self):
        return next((self.home / ".codex/sessions").rglob("*.jsonl"))

    @for_each([OPENCODE1, OPENCODE2, CODEX])
    def test_a_session_with_edits_migrates_and_comes_back(self, client):
        old, new = self.project("old"), self.project("new")
        self.say(client, old, "alpaca", "Written.", tools=[filled(client.write, file=old / "a.txt", text="a")])
        self.assertEqual(self.ask("doctor"), [])
        for source, target in ((old, new), (new, old)):
            self.call([RETHREAD, "migrate", "--old", source, "--new", target, "--yes"])
            self.assertIn("alpaca", self.continued(client, target))
            self.assertEqual([session["dir"] for session in self.ask("list")], [str(target)])
            self.assertEqual(self.ask("doctor"), [])

    @for_each([OPENCODE1, OPENCODE2])
    def test_a_folder_that_becomes_a_repository_and_gets_an_origin(self, client):
        below = self.home / "notes/src"
        below.mkdir(parents=True)
        self.say(client, below, "alpaca", "Noted.")
        self.assertEqual(self.ask("doctor"), [])
        shutil.move(self.project("shop") / ".git", below.parent)
        self.fix("wrong-project")
        self.assertIn("alpaca", self.continued(client, below))
        self.call(["git", "remote", "add", "origin", "git@Example.com:acme/notes.git"], cwd=below)
        self.fix("wrong-project")
        self.assertIn("alpaca", self.continued(client, below))
        self.assertEqual(self.ask("doctor"), [])

    def test_opencode_takes_a_prompt_once_future_times_are_mended(self):
        self.say(OPENCODE1, shop := self.project("shop"), "alpaca", "Hello.")
        later = "time_created + 86400000"
        self.sql(
            OPENCODE_DB, f"UPDATE message SET time_created = {later}, data = json_set(data, '$.time.created', {later})"
        )
        self.fix("damaged")
        self.assertIn("onward", self.continued(OPENCODE1, shop))

    def test_opencode_2_takes_a_prompt_once_its_rows_are_mended(self):
        self.say(OPENCODE2, shop := self.project("shop"), "alpaca", "Hello.")
        self.sql(OPENCODE_DB, "DELETE FROM event_sequence; DELETE FROM instruction_blob")
        self.fix("damaged")
        self.assertIn("alpaca", self.continued(OPENCODE2, shop))

    def test_opencode_goes_on_with_a_session_of_the_json_files(self):
        self.say(OPENCODE1, self.project("blog"), "bison", "Hello.")
        shutil.copytree(FIXTURES / "opencode/json-1.1.65", self.home / ".local/share/opencode", dirs_exist_ok=True)
        self.call([RETHREAD, "relink", "--old", "/home/dev/notes", "--new", notes := self.project("notes"), "--yes"])
        self.call([RETHREAD, "doctor", "--fix", "--yes"], status=3)
        session = next(session for session in self.ask("list") if session["dir"] == str(notes))
        self.assertIn("onward", self.continued(OPENCODE1, notes))
        self.assertEqual(self.found("onward"), [session["full_id"]])

    def test_codex_finds_a_thread_whose_row_was_missing_or_stale(self):
        self.say(CODEX, self.project("blog"), "bison", "Hello.")
        session = self.say(CODEX, shop := self.project("shop"), "alpaca", "Hello.")
        for spoil in ("DELETE FROM threads", "UPDATE threads SET rollout_path = '/old' || rollout_path"):
            self.sql(CODEX_DB, f"{spoil} WHERE id = '{session}'")
            self.fix("unlisted")
            self.assertIn("alpaca", self.continued(CODEX, shop))

    def test_codex_goes_on_after_a_torn_line_is_blanked(self):
        self.say(CODEX, shop := self.project("shop"), "alpaca", "Hello.")
        with self.rollout().open("a") as rollout:
            rollout.write('{"timestamp":"20')
        self.fix("damaged")
        self.assertIn("alpaca", self.continued(CODEX, shop))
        self.assertEqual(self.ask("doctor"), [])

    def test_codex_takes_the_settings_that_are_made_up_for_a_rollout_without_any(self):
        old, new = self.project("old"), self.project("new")
        session = self.say(CODEX, old, "alpaca", "Hello.")
        self.rollout().write_text(self.rollout().read_text().replace("thread_settings_applied", "x" * 23))
        self.call([RETHREAD, "migrate", "--old", old, "--new", new, "--yes"])
        self.say(CODEX, self.project("elsewhere"), "bison", "Hello.", session=session)
        self.assertEqual([session["dir"] for session in self.ask("list")], [str(new)])
        self.assertIn("alpaca", self.continued(CODEX, new))
