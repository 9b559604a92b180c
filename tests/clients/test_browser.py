"""What only a real terminal shows: that the browser takes it, and gives it back however it ends."""

import os
import shutil
import signal

from clients import EVERY_CLIENT
from pane import pane
from world import RETHREAD, World

KIRO_V2 = next(client for client in EVERY_CLIENT if client.name == "kiro_v2")
MODES = "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"


class Browser(World):
    def start(self, arguments, shell_line="{}; echo ENDED $?; stty -a; sleep 600"):
        (self.root / "bin/stty").symlink_to(shutil.which("stty"))
        (self.root / "run").write_text(f'echo $$ >{self.root}/pid; exec "{RETHREAD}" {arguments}\n')
        line = shell_line.format(f"sh {self.root}/run")
        self.pane = self.enterContext(pane(self.root, self.env, line, 120, 30))

    def assert_ends(self, status):
        screen = self.pane.wait_for("icanon")
        self.assertIn(f"ENDED {status}\n", screen)
        self.assertNotIn("-icanon", screen)
        self.assertEqual(self.pane.tmux("display", "-p", MODES), "0 0 1\n")
        self.assertEqual(list((self.root / "tmp").iterdir()), [], "the demo's home is left")
        return screen

    def end_by(self, number):
        self.start("demo")
        self.pane.wait_for("API gateway")
        self.assertEqual(self.pane.tmux("display", "-p", MODES), "1 1 0\n")
        os.kill(int((self.root / "pid").read_text()), number)
        self.assert_ends(128 + number)

    def test_sigterm_restores_the_terminal(self):
        self.end_by(signal.SIGTERM)

    def test_sighup_restores_the_terminal(self):
        self.end_by(signal.SIGHUP)

    def test_sigint_restores_the_terminal(self):
        self.end_by(signal.SIGINT)

    def test_keys_typed_before_it_starts_are_kept(self):
        self.start("demo", "read go; {}; echo ENDED $?; stty -a; sleep 600")
        self.pane.press("Enter", "snginx", "Enter")
        self.pane.wait_for("612381ac-3f5b")
        self.pane.press("qqq")
        self.assert_ends(0)

    def test_ctrl_z_suspends_and_fg_draws_it_again(self):
        self.start("demo list --agent kiro", "bash --norc")
        self.pane.press(f"sh {self.root}/run", "Enter")
        self.pane.wait_for("API gateway", without="Slow orders")
        self.pane.press("C-z")
        self.pane.wait_for("Stopped", without="API gateway")
        self.pane.press("fg", "Enter")
        self.pane.wait_for("API gateway")
        self.pane.press("j")
        self.pane.wait_for("2/3")

    def test_ctrl_y_reaches_the_terminals_clipboard(self):
        self.start("demo")
        self.pane.tmux("set", "-g", "set-clipboard", "on")
        self.pane.press("C-y")
        self.pane.wait_for("Copied")
        self.assertIn("claude --resume 7c1e4b52", self.pane.tmux("show-buffer"))

    def test_with_no_sessions_it_says_where_it_looked(self):
        self.start("")
        self.assertIn("~/.claude", self.assert_ends(0))

    def test_what_another_run_hides_leaves_the_open_browser(self):
        shop = self.project("shop")
        session = self.say(KIRO_V2, shop, "alpaca", "Done.")
        self.say(KIRO_V2, shop, "bison", "Wombats.", session=session)
        self.start("")
        self.pane.wait_for("Wombats")
        self.call([RETHREAD, "redact", session, "--turn", "2", "--yes"])
        self.pane.press("C-l")
        self.pane.wait_for("redacted", without="Wombats")
        self.pane.press("Enter")
        self.pane.wait_for(session)
        self.pane.press("v")
        self.pane.wait_for("Saved to")
        self.assertNotIn("Wombats", next(self.root.rglob("*.rethread.json")).read_text())
