"""The command as a user meets it: flags, exit statuses, and the files and JSON that it writes."""
import csv
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path


class Command(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "w.yaml").write_text("jobs: [{name: '=a,b', tasks: 4, duration: {mean: 9s, stddev: 2s}}]")

    def drover(self, line, status=0):
        done = subprocess.run([os.environ["DROVER"], *line.split()], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_json_is_all_of_standard_output_and_attempts_are_csv(self):
        summary = json.loads(self.drover("simulate w.yaml -j2 --json --attempts a.csv").stdout)
        self.assertEqual(summary["tasks"], dict(total=4, succeeded=4, failed=0, cancelled=0, skipped=0, stuck=0))
        rows = list(csv.DictReader((self.folder / "a.csv").read_text().splitlines()))
        self.assertEqual([row["job"] for row in rows], ["'=a,b"] * 4)
        self.assertEqual(max(float(row["end_s"]) for row in rows), summary["makespan_s"])

    def test_cancel_succeeds_though_the_run_ends_before_the_last_name(self):
        (self.folder / "r.yaml").write_text("jobs: [{name: a, command: echo up; sleep 100}, {name: b, after: a, command: 'true'}]")
        with subprocess.Popen([os.environ["DROVER"], *"run --live --dir r r.yaml".split()], cwd=self.folder,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            self.assertEqual(run.stdout.readline(), b"up\n")
            self.drover("cancel r a" + " b" * 3000)
        self.assertIn("is not running", self.drover("cancel r a b", 2).stderr)

    def test_the_help_of_every_subcommand_has_an_example_with_its_own_options(self):
        for row in self.drover("--help").stdout.split("Subcommands:")[1].strip().splitlines():
            name = row.split()[0]
            options, _, rest = self.drover(f"{name} --help").stdout.partition("Options:")[2].partition("\n\n")
            examples = [line.split(" -- ")[0] for line in rest.splitlines() if f"drover {name} " in line]
            self.assertTrue(examples, name)
            for word in " ".join(examples).split():
                if word.startswith("--"):
                    self.assertIn(word, options, name)

    def test_the_seed_decides_the_run(self):
        first, again, other = (self.drover(f"simulate w.yaml --json --seed {seed}").stdout for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)

    def test_tasks_that_fail_give_status_1(self):
        (self.folder / "f.yaml").write_text("faults: [{job: '=a,b', rate: 1}]")
        self.assertIn("4 failed", self.drover("simulate w.yaml f.yaml", 1).stdout)

    def test_bad_input_gives_status_2_and_the_cause(self):
        for line, cause in [
            ("", "subcommand"),
            ("simulat", "'simulat' is not a subcommand"),
            ("simulate", "FILE"),
            ("simulate absent.yaml", "absent.yaml: No such file"),
            ("simulate w.yaml --policy sjf", "--policy: 'sjf' is not one of fair, fcfs, easy"),
            ("simulate w.yaml -j 0", "--slots"),
            ("simulate w.yaml --seed=-1", "negative"),
            ("simulate w.yaml --attempts no/such.csv", "cannot write no/such.csv"),
            ("simulate w.yaml --attempts w.yaml", "would overwrite"),
            ("load --quota a,size=1", "'size=1' is not slots=N or weight=W"),
            ("load --quota a:2", "'a:2' is not a name; write NAME,slots=N"),
            ("load --quota a=2", "'a=2' is not a name"),
            ("load --find-rate", "needs a latency"),
            ("load --jobs 1 --duration 1s", "not both"),
        ]:
            with self.subTest(line):
                done = self.drover(line, 2)
                self.assertIn(cause, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_a_refused_workload_leaves_older_attempts_alone(self):
        (self.folder / "a.csv").write_text("kept")
        self.drover("simulate w.yaml w.yaml --attempts a.csv", 2)
        self.assertEqual((self.folder / "a.csv").read_text(), "kept")

    def test_attempts_that_cannot_be_written_are_an_error(self):
        self.assertIn("No space left", self.drover("simulate w.yaml --attempts /dev/full", 1).stderr)

    def test_load_reports_json_and_fails_on_a_missed_threshold(self):
        line = "load --jobs 20 --tasks 5 --rate 10k --drain 60s --quota a,slots=1,weight=2 --quotas 1 --json"
        report = json.loads(self.drover(line + " --max-p99 1h").stdout)
        self.assertEqual(report["tasks"], dict(offered=100, started=100))
        self.assertEqual([quota["tasks"] for quota in report["quotas"]], [50, 50])
        self.assertLessEqual(report["latency_s"]["p50"], report["latency_s"]["p99.99"])
        self.assertEqual(json.loads(self.drover(line + " --max-p99 1ns", 1).stdout)["missed"], ["p99 is above 1 ns"])


unittest.main()
