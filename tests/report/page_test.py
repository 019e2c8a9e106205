"""The data in the report's page, checked against the attempts file, and the flags that ask for the page."""
import csv
import json
import math
import os
import subprocess
import time
import unittest

from pages import HOSTILE, STEPS, STUCK, PageTest, crowd, data_of


def means(axis, spans):
    """The mean in each interval of the sum of spans (from, to, amount), worked out the slow way."""
    edges = [min(axis["end"], axis["begin"] + i * axis["step"]) for i in range(axis["intervals"] + 1)]
    return [sum(amount * max(0, min(b, to) - max(a, since)) for since, to, amount in spans) / (b - a)
            for a, b in zip(edges, edges[1:])]


class Figures(PageTest):
    def assert_close(self, drawn, expected, tolerance=1e-6):
        self.assertEqual(len(drawn), len(expected))
        for i, (a, b) in enumerate(zip(drawn, expected)):
            self.assertAlmostEqual(a, b, delta=tolerance + b / 1000, msg=f"at {i}")

    def rows(self):
        rows = list(csv.DictReader((self.folder / "a.csv").read_text().splitlines()))
        for row in rows:
            row.update({key: float(row[f"{key}_s"]) for key in ("ready", "start", "end")})
            row["shares"] = {name: int(slots) for name, slots in (share.split(":") for share in row["nodes"].split("+"))}
        return rows

    def mixed_run(self, tasks):
        random = dict(mean="30s", distribution="exponential")
        page = self.simulate(dict(
            pools=[dict(name="p", nodes=5, cores=4, memory="8GiB")],
            quotas=[dict(name="lab", slots=16), dict(name="lab/a", memory="5GiB")],
            jobs=[dict(name="a", tasks=tasks, duration=random, quota="lab/a", memory="1GiB", retries=20, submit="7s"),
                  dict(name="b", tasks=20, duration=random, quota="lab", cores=6, span=True, submit="1m"),
                  dict(name="c", tasks=50, duration="13s", submit="9s")],
            faults=[dict(job="a", rate=0.2, kind="fail")]), "--attempts", "a.csv")
        return data_of(page), self.rows()

    def test_charts_quotas_and_percentiles_agree_with_the_attempts(self):
        data, rows = self.mixed_run(200)
        axis, charts = data["axis"], data["overTime"]
        held = lambda jobs: [(r["start"], r["end"], sum(r["shares"].values())) for r in rows if r["job"] in jobs]
        self.assertEqual(axis["begin"], 7)
        self.assert_close(charts["running"], means(axis, [(r["start"], r["end"], 1) for r in rows]))
        self.assert_close(charts["waiting"], means(axis, [(r["ready"], r["start"], 1) for r in rows]))
        self.assertEqual([group["name"] for group in charts["groups"]], ["a", "b", "c"])
        for group in charts["groups"]:
            self.assert_close(group["slots"], means(axis, held(group["name"])))
        self.assertEqual((set(charts["slots"]), set(charts["workingNodes"])), ({20}, {5}))
        self.assertEqual((charts["succeeded"][-1], charts["wentWrong"][-1]), (270, len(rows) - 270))

        lab, memory = data["quotas"]["shown"]
        self.assertEqual((lab["limit"], memory["limit"]), (16, 5 << 30))
        self.assert_close(lab["held"], means(axis, held("ab")))
        self.assert_close([amount / (1 << 30) for amount in memory["held"]], means(axis, held("a")))

        for jobs, drawn in [("abc", data["waits"]["all"]), *((job["name"], job["wait"]) for job in data["waits"]["jobs"])]:
            waits = sorted(r["start"] - r["ready"] for r in rows if r["job"] in jobs)
            self.assert_close(list(drawn.values()), [waits[math.ceil(len(waits) * int(p[1:]) / 100) - 1] for p in drawn])

    def test_a_small_run_has_each_attempt_in_slots_of_its_own(self):
        data, rows = self.mixed_run(200)
        for node in data["timeline"]["rows"]:
            self.assertEqual(node["lanes"], 4)
            self.assertCountEqual([(bar[0], bar[2], bar[3], bar[9]) for bar in node["attempts"]],
                                  [(r["job"], int(r["task"]), int(r["attempt"]), r["shares"][node["name"]])
                                   for r in rows if node["name"] in r["shares"]])
            taken = sorted((lane, bar[5], bar[6]) for bar in node["attempts"]
                           for first, count in zip(bar[10][::2], bar[10][1::2]) for lane in range(first, first + count))
            self.assertTrue(all(a[0] != b[0] or a[2] <= b[1] for a, b in zip(taken, taken[1:])))

    def test_a_large_run_has_the_use_of_each_node(self):
        data, rows = self.mixed_run(4000)
        node = data["timeline"]["rows"][1]
        spans = [(r["start"], r["end"], 25 * r["shares"]["p-1"]) for r in rows if "p-1" in r["shares"]]
        self.assert_close(node["busy"], means(data["axis"], spans), tolerance=1)
        self.assertEqual(sum(sum(row["wentWrong"]) for row in data["timeline"]["rows"]), len(rows) - 4070)

    def test_a_stuck_run_shows_the_state_that_it_ends_in(self):
        charts = data_of(self.simulate(STUCK, status=1))["overTime"]
        self.assertEqual([charts[kind][i] for kind in ("workingNodes", "unusableNodes") for i in (0, -1)], [2, 0, 0, 2])
        self.assertEqual(set(charts["unstarted"]), {6})

    def test_a_pool_whose_name_looks_like_a_list_of_nodes_is_one_pool(self):
        data = data_of(self.simulate(dict(pools=[dict(name="a-0:7+b", nodes=2)], jobs=[dict(nodes=2, duration="1s")])))
        self.assertEqual([row["name"] for row in data["timeline"]["rows"]], ["a-0:7+b-0", "a-0:7+b-1"])
        self.assertEqual(set(data["overTime"]["groups"][0]["slots"]), {2})

    def test_the_page_is_small_with_every_list_full_of_the_longest_names(self):
        for jobs, tasks, nodes in ((300, 20, 640), (1500, 1, 64)):
            page = self.simulate(crowd(jobs, tasks, nodes, quotas=100, name="<" * 200))
            self.assertLess(page.stat().st_size, 2_000_000)
            self.assertNotIn("<<", page.read_text())


class Flags(PageTest):
    def test_a_file_that_must_not_or_cannot_be_written_is_refused_before_anything_runs(self):
        self.write(dict(jobs=[dict(command="touch ran", duration="1s")]))
        for verb in (["simulate"], ["run", "--dir", "run"]):
            for file, cause in (("w.json", "overwrite the input"), ("no/r.html", "No such file"), (".", "is a folder"),
                                ("./a.csv", "the same file")):
                self.assertIn(cause, self.drover(*verb, "w.json", "--attempts", "a.csv", "--report", file, status=2).stderr)
        self.drover("run", "--dir", "run", "w.json", "--report", "run/record.db", status=2)
        self.assertEqual(os.listdir(self.folder), ["w.json"])

    def test_attempts_overwrite_neither_an_input_nor_a_record(self):
        self.write(dict(jobs=[dict(command="true", duration="1s")]))
        self.assertIn("overwrite the input", self.drover("run", "w.json", "--attempts", "w.json", status=2).stderr)
        with open(self.folder / "w.json") as lines:
            done = subprocess.run([os.environ["DROVER"], "run", "--attempts", lines.name, "--", "true"], stdin=lines,
                                  capture_output=True, text=True)
        self.assertIn("overwrite the input", done.stderr)
        self.drover("run", "--dir", "run", "w.json", "--attempts", "run/a.csv")
        (self.folder / "link").symlink_to("run/record.db")
        for file in ("run/record.db", "link"):
            self.assertIn("record", self.drover("resume", "run", "--attempts", file, status=2).stderr)
        self.drover("jobs", "run")

    def test_a_workload_that_is_refused_leaves_an_older_page(self):
        page = self.simulate(STEPS)
        before = page.read_bytes()
        self.simulate(dict(jobs=[dict(quota="none", duration="1s")]), status=2)
        self.assertEqual(page.read_bytes(), before)

    def test_a_full_disk_is_an_error(self):
        self.assertIn("No space", self.drover("simulate", self.write(STEPS), "--report", "/dev/full", status=1).stderr)

    def test_a_run_its_resume_and_its_record_all_give_the_page(self):
        self.write(dict(jobs=[dict(name=HOSTILE, tasks=3, command="test -e fixed -o {index} != 1 # secret")]))
        self.drover("run", "w.json", "-j2", "--dir", "run", "--report", "run/first.html", status=1)
        self.assertEqual(data_of(self.folder / "run/first.html")["summary"]["failed"], 1)
        (self.folder / "fixed").touch()
        summary = json.loads(self.drover("resume", "run", "--failed", "--json", "--report", "second.html").stdout)
        self.assertEqual((summary["attempts"], summary["peak_nodes"]), (4, 1))
        data = data_of(self.folder / "second.html")
        self.assertEqual((len(data["axis"]["resumes"]), len(data["timeline"]["rows"][0]["attempts"])), (1, 4))

        self.assertEqual(json.loads(self.drover("report", "run", "--json").stdout), summary)
        page = self.drover("report", "run", "-o", "-").stdout
        self.assertEqual({(self.folder / name).read_text() for name in ("run/report.html", "second.html")}, {page})
        self.assertNotIn("secret", page)
        self.assertIn("part of a run's record", self.drover("report", "run", "-o", "run/output.log", status=2).stderr)

    def test_a_live_run_shows_its_running_tasks_and_its_findings(self):
        self.write(dict(jobs=[dict(tasks=8, parallelism=1, command="sleep 600")]))
        driver = subprocess.Popen([os.environ["DROVER"], "run", "w.json", "-j4", "--dir", "run"], cwd=self.folder,
                                  stderr=subprocess.DEVNULL)
        self.addCleanup(driver.wait)
        self.addCleanup(driver.terminate)
        deadline = time.monotonic() + 60
        while not ((self.folder / "run/record.db").exists() and "parallelism_bound" in self.drover("report", "run").stdout):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.1)
        data = data_of(self.folder / "run/report.html")
        self.assertEqual(data["state"], "running")
        (bar,) = data["timeline"]["rows"][0]["attempts"]
        self.assertEqual(bar[7], "running")
        self.assertAlmostEqual(bar[6], data["axis"]["end"])


if __name__ == "__main__":
    unittest.main()
