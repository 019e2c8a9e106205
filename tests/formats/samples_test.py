"""Users' own files, through the command: each format as people save it, `convert`, and Azure's files when run.

The tests of other people's files find them through DROVER_TEST_DATA, and are skipped without it.
"""
import gzip
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

CORPUS = Path(__file__).resolve().parent.parent / "fuzz" / "corpus"
DATA = Path(os.environ["DROVER_TEST_DATA"]) if os.environ.get("DROVER_TEST_DATA") else None
needs_data = unittest.skipUnless(DATA, "DROVER_TEST_DATA is not set")


class Drover(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def drover(self, *words, status=(0,)):
        done = subprocess.run([os.environ["DROVER"], *map(str, words)], cwd=self.folder, capture_output=True, text=True)
        self.assertIn(done.returncode, status, done.stderr)
        return done

    def save(self, name, content):
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def simulated(self, *words):
        summary = json.loads(self.drover("simulate", "-j4", "--json", "--attempts", "a.csv", *words, status=(0, 1)).stdout)
        return summary, (self.folder / "a.csv").read_text()

    def assert_converts(self, *files, options=("--duration", "{min: 1m, max: 3m}")):
        """Returns the summary."""
        summary, attempts = self.simulated(*options, *files)
        converted = self.simulated(self.save("converted.yaml", self.drover("convert", *options, *files).stdout))
        self.assertEqual(converted[0], summary)
        self.assertTrue(converted[1] == attempts, "the attempts differ")
        return summary


def quote_numbers(value):
    if isinstance(value, dict):
        return {key: quote_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [quote_numbers(item) for item in value]
    return json.dumps(value) if isinstance(value, (int, float)) else value


def resavings(text):
    crlf = text.replace("\n", "\r\n")
    yield "CRLF", crlf.encode()
    yield "CR", text.replace("\n", "\r").encode()
    yield "byte-order mark", crlf.encode("utf-8-sig")
    yield "PowerShell's >", b"\xff\xfe" + crlf.encode("utf-16-le")
    yield "UTF-16, big end first", b"\xfe\xff" + text.encode("utf-16-be")
    yield "UTF-16 with no mark", text.encode("utf-16-le")
    yield "UTF-32", text.encode("utf-32")
    yield "gzip", gzip.compress(text.encode())
    yield "blank lines", ("\n \n" + text.replace("\n", "\n\n")).encode()
    yield "spaces at the ends of lines", text.replace("\n", "  \n").encode()
    yield "no last newline", text.rstrip().encode()
    if text.startswith(("{", "[")):
        value = json.loads(text)
        yield "one line", json.dumps(value, separators=(",", ":")).encode()
        yield "tabs and sorted keys", json.dumps(value, indent="\t", sort_keys=True).encode()
        yield "quoted numbers", json.dumps(quote_numbers(value)).encode()
        yield "a comment", ("// mine\n" + text).encode()


class Resaved(Drover):
    SAMPLES = ["workload/pools.yaml", "workload/jobs.json", "swf/small.swf", "wfformat/diamond.json", "azure/all.json",
               "google/job.json", "google/job.yaml"]

    def result(self, content):
        summary, attempts = self.simulated("--duration", "90s", self.save("sample", content))
        return re.sub(r"sample:\d+", "sample", json.dumps({**summary, "notes": len(summary["notes"])})), attempts

    def test_every_format_gives_the_same_result_however_it_is_saved(self):
        for sample in self.SAMPLES:
            text = (CORPUS / sample).read_text()
            expected = self.result(text)
            for how, content in resavings(text):
                with self.subTest(sample=sample, how=how):
                    self.assertEqual(self.result(content), expected)

    def test_a_saving_that_spoils_a_file_is_named(self):
        tasks = '[\n{"id": "a",\n"commandLine": "echo é"}\n]'
        for content, cause in [
            (tasks.encode("cp1252"), "sample:3: .*UTF-8"),
            (tasks.replace("}", "},"), "sample:[34]: .*comma"),
            (tasks.replace('"echo é"', "“echo”"), "sample:3: .*curly"),
            (tasks.replace('"', "”"), "sample:2: .*curly"),
            (tasks[:-1], "sample:3: .*end of input"),
            (tasks.encode("utf-16")[:-1], "sample:4: .*UTF-16"),
            ("jobs:\n\t- name: a", "sample:2: .*tabs"),
            ("jobs:\n- name: é".encode("cp1252"), "sample:2: .*UTF-8"),
            ("{\\rtf1\\ansi jobs:}", "sample: .*plain text"),
            (b"PK\x03\x04\x14\x00", "sample: .*plain text"),
        ]:
            with self.subTest(content):
                self.assertRegex(self.drover("simulate", self.save("sample", content), status=(2,)).stderr, cause)

    def test_every_format_converts_to_a_file_that_simulates_the_same(self):
        for sample in self.SAMPLES:
            with self.subTest(sample):
                once = self.assert_converts(CORPUS / sample)
                thrice = self.assert_converts(CORPUS / sample, options=("--duration", "1m", "--copies", "3"))
                self.assertEqual(thrice["tasks"]["total"], 3 * once["tasks"]["total"])

    def test_a_pool_converts_alone_and_then_takes_tasks(self):
        pool = self.save("pool.json", dict(id="p", vmSize="Standard_A1", targetDedicatedNodes=2))
        tasks = self.save("tasks.json", [dict(id=name, commandLine="true") for name in "abc"])
        converted = self.save("pool.yaml", self.drover("convert", pool).stdout)
        self.assertEqual(self.simulated("--duration", "1m", converted, tasks), self.simulated("--duration", "1m", pool, tasks))

    def test_without_run_times_simulate_names_the_option(self):
        self.assertIn("--duration", self.drover("simulate", CORPUS / "azure/all.json", status=(2,)).stderr)


@needs_data
class OtherPeoplesFiles(Drover):
    def azure(self, *numbers):
        return [next((DATA / "cloud/azure").glob(f"{number:02}-*.json")) for number in numbers]

    def test_every_azure_file_simulates_with_its_companions(self):
        mpi_pool = self.save("pool.json", dict(id="xplatTestPool", vmSize="Standard_A1", targetDedicatedNodes=4,
                                               enableInterNodeCommunication=True))
        hundred = self.save("hundred.json", [dict(id=str(number), commandLine="true") for number in range(1, 101)])
        sets = [(self.azure(pool, 6, 9), 3) for pool in range(1, 6)] + [
            (self.azure(5, 7), 1), (self.azure(3, 6, 10), 1), ([mpi_pool, *self.azure(7, 8, 9)], 5),
            ([hundred, *self.azure(11, 1)], 101)]
        for files, tasks in sets:
            with self.subTest(files):
                summary = self.assert_converts(*files)
                self.assertEqual((summary["tasks"]["total"], summary["tasks"]["succeeded"]), (tasks, tasks))
        self.assertLessEqual({*(DATA / "cloud/azure").glob("*.json")}, {file for files, _ in sets for file in files})

    def test_an_azure_file_without_its_companions_says_what_it_lacks(self):
        for numbers, cause in [((1,), "no jobs"), ((6,), "has no tasks"), ((11,), "a task 1,"),
                               ((1, 8), "taskSlotsPerNode of 1"), ((6, 11), "usesTaskDependencies")]:
            with self.subTest(numbers):
                self.assertIn(cause, self.drover("simulate", "--duration", "1m", *self.azure(*numbers), status=(2,)).stderr)

    def test_google_jobs_and_workflows_convert(self):
        google = [file for file in (DATA / "cloud/google").iterdir() if file.suffix != ".tsv"]
        workflows = [*(DATA / "workflows").glob("*.json*")]
        self.assertTrue(google and workflows)
        for file in google + workflows:
            with self.subTest(file.name):
                self.assert_converts(file)

    def test_traces_convert(self):
        traces = [*(DATA / "traces").glob("*.swf.gz")]
        self.assertTrue(traces)
        for file in traces:
            with self.subTest(file.name):
                self.assert_converts(file, options=())


class AzureRun(Drover):
    def task(self, name, script, **more):
        return dict(id=name, commandLine=f"/bin/sh -c '{script}'", **more)

    def run_job(self, tasks, *options, **job):
        files = self.save("job.json", dict(id="j", poolInfo=dict(poolId="p"), usesTaskDependencies=True, **job)), self.save("tasks.json", tasks)
        return json.loads(self.drover("run", "-j2", "--dir", "run", "--json", *options, *files, status=(0, 1)).stdout)["tasks"]

    def test_exit_codes_decide_on_dependents(self):
        satisfied = dict(exitCodes=[dict(code=3, exitOptions=dict(dependencyAction="satisfy"))])
        tasks = self.run_job([
            self.task("three", "exit 3", exitConditions=satisfied), self.task("four", "exit 4", exitConditions=satisfied),
            self.task("a", "true", dependsOn=dict(taskIds=["three"])),
            self.task("b", "true", dependsOn=dict(taskIds=["four"]))], "--copies", "2")
        self.assertEqual((tasks["failed"], tasks["succeeded"], tasks["skipped"]), (4, 2, 2))

    def test_a_resumed_run_knows_that_a_failure_satisfied_its_dependents(self):
        satisfied = dict(exitCodes=[dict(code=3, exitOptions=dict(dependencyAction="satisfy"))])
        tasks = [self.task("three", "exit 3", exitConditions=satisfied), self.task("next", "echo ran", dependsOn=dict(taskIds=["three"]))]
        self.assertEqual(self.run_job(tasks, "--halt", "1", "--copies", "1")["succeeded"], 0)
        self.assertEqual(self.drover("resume", "run", "--halt", "9", status=(1,)).stdout, "ran\n")

    def test_a_failure_ends_the_job(self):
        tasks = self.run_job([self.task("bad", "exit 1"), self.task("slow", "sleep 100"), self.task("late", "sleep 100")],
                             onTaskFailure="performexitoptionsjobaction")
        self.assertEqual((tasks["failed"], tasks["cancelled"]), (1, 2))

    def test_the_job_ends_at_its_wall_clock_time(self):
        self.assertEqual(self.run_job([self.task("slow", "sleep 100")], constraints=dict(maxWallClockTime="PT0.3S"))["cancelled"], 1)

    def test_ranges_that_share_joins_run(self):
        first = [dict(id=str(number), commandLine="true") for number in range(128)]
        second = [dict(id=f"t{number}", commandLine="true", dependsOn=dict(taskIdRanges=[dict(start=0, end=127)])) for number in range(100)]
        self.assertEqual(self.run_job(first + second)["succeeded"], 228)

    def test_what_cannot_be_honoured_stops_the_run_before_it_starts(self):
        self.save("t.json", self.task("t", f"touch {self.folder}/ran", containerSettings=dict(imageName="x")))
        self.assertIn("t.json:1: containerSettings", self.drover("run", "--dir", "run", "t.json", status=(2,)).stderr)
        self.drover("run", "--dir", "run", self.save("w.yaml", self.drover("convert", "t.json").stdout), status=(2,))
        self.assertEqual({file.name for file in self.folder.iterdir()}, {"t.json", "w.yaml"})


if __name__ == "__main__":
    unittest.main()
