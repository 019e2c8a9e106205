"""Presses Tab in real shells, and looks at the words that the line then holds. A missing shell is skipped."""
import os
import pty
import select
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "share/completion"
PROGRAM = Path(os.environ["DROVER"])


class Completion:
    """After the keys, Ctrl-A puts `show` before the line, which prints the words in place of running them."""

    def setUp(self):
        if not shutil.which(self.shell[0]):
            self.skipTest(f"{self.shell[0]} is not installed")
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for file in ("work/my jobs.yaml", "work/old runs/notes", "work/fable", "bin/show"):
            (home / file).parent.mkdir(parents=True, exist_ok=True)
            (home / file).write_text("#!/bin/sh\nIFS='|'; echo \"<<$*>>\"\n")
            (home / file).chmod(0o700 if file.startswith("bin") else 0o600)
        (home / "my tools").mkdir()
        (home / "my tools/drover").symlink_to(PROGRAM)
        (home / "setup").write_text(self.setup)
        self.terminal, far_end = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        shell = subprocess.Popen(
            ["setsid", "--ctty", *self.shell], stdin=far_end, stdout=far_end, stderr=far_end, cwd=home / "work",
            env={"HOME": home, "TERM": "dumb", "SCRIPTS": SCRIPTS, "PATH": f"{home}/bin:{os.environ['PATH']}"})
        os.close(far_end)
        self.addCleanup(shell.wait)
        self.addCleanup(shell.kill)
        self.enter('source ~/setup; export PATH="$HOME/my tools:$PATH"; show')

    def read_until(self, mark):
        text = b""
        while not text.endswith(mark):
            self.assertTrue(select.select([self.terminal], [], [], 60)[0], text)
            text += os.read(self.terminal, 1)
        return text[:-len(mark)].decode()

    def enter(self, keys):
        os.write(self.terminal, keys.encode() + b"\n")
        self.read_until(b"<<")
        words = self.read_until(b">>")
        self.read_until(b"ready%")
        return words

    def check(self, *cases):
        for keys, words in cases:
            with self.subTest(keys):
                self.assertEqual(self.enter(f"drover {keys}\x01show "), f"drover|{words}")

    def test_subcommands(self):
        self.check(("sim\t", "simulate"), ("ag\t", "ag"), ("--ver\t", "--version"), ("fa\t", "fa"))

    def test_options(self):
        self.check(("simulate --pol\t", "simulate|--policy"), ("run -j2 --dry\t", "run|-j2|--dry-run"),
                   ("run -- ls --dry\t", "run|--|ls|--dry"), ("run --name --dry\t", "run|--name|--dry"))

    def test_values(self):
        self.check(("run --policy fa\t", "run|--policy|fair"), ("run --policy=fc\t", "run|--policy=fcfs"),
                   ("run --policy 'e\t", "run|--policy|easy"), ("run '--policy' e\t", "run|--policy|easy"),
                   ("run --policy=fair --dry\t", "run|--policy=fair|--dry-run"), ("run --nodes MIN\t", "run|--nodes|MIN"),
                   ("run --policy my\t", "run|--policy|my"), ("run --on=\ts\t", "run|--on=slurm"))

    def test_files(self):
        self.check(("run my\t", "run|my jobs.yaml"), ("run my\\ j\t", "run|my jobs.yaml"),
                   ('run "my j\t', "run|my jobs.yaml"), ("jobs ol\t\t", "jobs|old runs/notes"),
                   ("run --attempts my\t", "run|--attempts|my jobs.yaml"),
                   ("run --attempts=my\t", "run|--attempts=my jobs.yaml"),
                   ("run my\\ jobs.yaml --pol\t", "run|my jobs.yaml|--policy"),
                   ("run -- cat my\t", "run|--|cat|my jobs.yaml"))

    def test_choices_are_shown_after_a_bare_equals_sign(self):
        os.write(self.terminal, b"drover run --policy=\t\t")
        self.read_until(b"easy")

    def test_the_middle_of_a_line(self):
        self.check(("run --pol easy" + "\x02" * 5 + "\t", "run|--policy|easy"))

    def test_the_program_that_is_named_is_asked(self):
        self.enter('export PATH="$HOME/bin:/usr/bin:/bin"; show')
        self.assertRegex(self.enter("~/my\\ tools/drover sim\t\x01show "), r"/drover\|simulate$")


class Bash(Completion, unittest.TestCase):
    shell = ["bash", "--norc", "--noprofile"]
    setup = "PS1=ready%; source $SCRIPTS/drover.bash"


class Zsh(Completion, unittest.TestCase):
    shell = ["zsh", "--no-rcs"]
    setup = "PS1=ready%%; bindkey -e; fpath=($SCRIPTS $fpath); autoload compinit; compinit -u -D"


class Fish(Completion, unittest.TestCase):
    shell = ["fish", "--no-config"]
    setup = "function fish_prompt; echo ready%; end; fish_default_key_bindings; source $SCRIPTS/drover.fish"


unittest.main()
