"""`drover formula` against formulas that people use, and answers that Azure Batch gave.

They are not part of the project: DROVER_TEST_DATA names their folder.
"""
import csv
import json
import os
import subprocess
import sys
import unittest
from pathlib import Path

SKIPPED = 77
if not os.environ.get("DROVER_TEST_DATA"):
    sys.exit(SKIPPED)
CLOUD = Path(os.environ["DROVER_TEST_DATA"]) / "cloud"

METRICS = "ActiveTasks RunningTasks PendingTasks CPUPercent PreemptedNodeCount UsableNodeCount".split()
BUSY_POOL = [f"--set={name}=3" for name in METRICS + ["CurrentDedicatedNodes", "TargetDedicatedNodes"]]
# By number: the exit status, and part of the cause.
REFUSED = {
    "02": (1, "at most 7 decimals"),
    "14": (1, "Undefined symbol: $curTime"),
    "19": (2, "Unexpected '\\'"),
    "32": (2, "Expected ';'"),
    "42": (2, "Expected ';'"),
    "46": (1, "Undefined symbol: something_useless"),
    "47": (1, "Undefined symbol: now"),
}
# What the notes of the recorded answers say of the pool's samples.
SAMPLES = {"03": "ActiveTasks=0*29", "04": "ActiveTasks=0*30", "12": "PendingTasks=0*6"}


def evaluate(text, *flags):
    line = [os.environ["DROVER"], "formula", "-", "--at=2025-06-02T12:00:00Z", *flags]
    return subprocess.run(line, input=text, capture_output=True)


def formula(number):
    (file,) = (CLOUD / "formulas").glob(f"{number}-*")
    return file.read_bytes()


def in_todays_format(results):
    """Answers from before low-priority nodes lack their target, and may use the older name of the other."""
    results = results.replace("$TargetDedicated=", "$TargetDedicatedNodes=")
    if "$TargetLowPriorityNodes=" in results:
        return results
    return results.replace(";$NodeDeallocationOption", ";$TargetLowPriorityNodes=0;$NodeDeallocationOption")


class Conformance(unittest.TestCase):
    def test_each_formula_works_or_is_refused_as_its_index_says(self):
        rows = list(csv.DictReader((CLOUD / "formulas/index.tsv").read_text().splitlines(), delimiter="\t"))
        self.assertGreaterEqual(len(rows), 49)
        for row in rows:
            with self.subTest(row["file"]):
                number = row["file"][:2]
                self.assertEqual(number in REFUSED, row["status"] in ("fails", "unstated-expect-error"))
                status, cause = REFUSED.get(number, (0, ""))
                done = evaluate(formula(number), *BUSY_POOL)
                self.assertEqual(done.returncode, status, done.stderr)
                self.assertIn(cause, done.stderr.decode())

    def test_a_new_pool_fails_only_the_formulas_that_do_not_guard_their_samples(self):
        for number in ["05", "09", "49"]:
            self.assertIn(b"InsufficientSampleData", evaluate(formula(number)).stderr, number)
        self.assertIn(b"Line 9, Col 43", evaluate(formula("09")).stderr)
        for number in ["01", "04", "10", "11", "16", "17", "21", "25", "29", "44", "45", "48"]:
            self.assertEqual(evaluate(formula(number)).returncode, 0, number)

    def test_targets_are_those_that_users_report(self):
        for number, flags, nodes in [
            ("16", [], 1),
            ("34", ["--set=PendingTasks=4", "--set=TaskSlotsPerNode=2"], 2),
        ]:
            self.assertIn(f"$TargetDedicatedNodes={nodes};", evaluate(formula(number), *flags).stdout.decode())

    def test_each_recorded_answer_is_reproduced(self):
        files = sorted((CLOUD / "formula-pairs").glob("*.json"))
        self.assertGreaterEqual(len(files), 12)
        for file in files:
            with self.subTest(file.name):
                pair = json.loads(file.read_text())
                flags = ["--json"]
                for name, value in pair.get("poolState", {}).items():
                    flags.append(f"--at={value}" if name == "now" else f"--set={name[0].upper()}{name[1:]}={value}")
                if file.name[:2] in SAMPLES:
                    flags.append("--samples=" + SAMPLES[file.name[:2]])
                ours = json.loads(evaluate(pair["formula"].encode(), *flags).stdout)

                theirs = pair["response"]
                self.assertEqual(ours.get("error"), theirs.get("error"))
                if "results" in theirs:
                    self.assertEqual(ours["results"], in_todays_format(theirs["results"]))
                self.assertIn(theirs.get("resultsContains", ""), ours["results"])
                for name, value in theirs.get("variables", {}).items():
                    self.assertIn(f"{name}={value}", ours["results"].split(";"))


unittest.main()
