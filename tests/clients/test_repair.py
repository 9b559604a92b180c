"""Each client opens a session that was relinked, and a terminal gets the questions."""

import shutil

from clients import CODEX, EVERY_CLIENT
from pane import pane
from world import RETHREAD, World, for_each

KIRO = next(client for client in EVERY_CLIENT if client.name == "kiro_v2")
OPENCODES = [client for client in EVERY_CLIENT if client.agent == "opencode"]
REPLY = "An alpaca hums."


class Repair(World):
    def chat(self, client, folder):
        self.install(client)
        return self.say(client, folder, "alpaca", REPLY)

    def assert_resumes_in(self, client, session, folder):
        self.assertEqual(self.ask("doctor"), [])
        launch = self.ask("resume", session, "--print")
        self.assertEqual(launch["dir"], str(folder))
        # Kiro's stand-in shows only the prompts.
        self.assert_opens(client, launch, {}, REPLY if client.binary else "alpaca")

    @for_each(EVERY_CLIENT)
    def test_a_renamed_project_is_found(self, client):
        shop = self.project("shop")
        session = self.chat(client, shop)
        self.assertEqual(self.ask("doctor"), [])
        store = shop.rename(shop.with_name("new store"))
        self.call([RETHREAD, "relink", "--yes"])
        self.assert_resumes_in(client, session, store)

    @for_each([*OPENCODES, CODEX])
    def test_a_project_that_moved_before_the_first_run_is_found(self, client):
        shop = self.project("shop")
        (shop / "src").mkdir()
        session = self.chat(client, shop / "src")
        store = shop.rename(shop.with_name("store"))
        self.call([RETHREAD, "doctor", "--fix", "--yes"])
        self.assert_resumes_in(client, session, store / "src")

    @for_each(OPENCODES)
    def test_a_new_root_commit_is_a_wrong_project(self, client):
        shop = self.project("shop")
        session = self.chat(client, shop)
        shutil.rmtree(shop / ".git")
        (self.project("other") / ".git").rename(shop / ".git")
        self.assertIn("wrong-project", self.call([RETHREAD, "relink", "--check"], status=3).stdout)
        self.call([RETHREAD, "relink", "--old", shop, "--new", shop, "--yes"])
        self.assert_resumes_in(client, session, shop)

    def terminal(self, arguments):
        return self.enterContext(
            pane(self.root, self.env, f'"{RETHREAD}" {arguments}; echo ENDED $?; sleep 600', 160, 40)
        )

    def test_guesses_are_asked_one_by_one(self):
        shop = self.project("shop")
        session = self.chat(KIRO, shop)
        shutil.rmtree(shop)
        self.project("a/shop")
        chosen = self.project("b/shop")
        terminal = self.terminal("relink")
        for question, answer in [("Is it ~/code/a/shop", "n"), ("Is it ~/code/b/shop", "y"), ("Go ahead?", "y")]:
            terminal.wait_for(question)
            terminal.press(answer, "Enter")
        terminal.wait_for("ENDED 0")
        self.assertEqual(self.ask("show", session)["dir"], str(chosen))

    def test_resuming_offers_the_relink(self):
        shop = self.project("shop")
        session = self.chat(KIRO, shop)
        self.ask("list")
        shop.rename(shop.with_name("store"))
        terminal = self.terminal(f"resume {session}")
        for question, answer in [("1. Relink 1 session to ~/code/store", "1"), ("Go ahead?", "y")]:
            terminal.wait_for(question)
            terminal.press(answer, "Enter")
        terminal.wait_for(f"RESUMED {session}")
