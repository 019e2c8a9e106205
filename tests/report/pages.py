"""What the tests of the report's page share: a scratch folder, the command, and workloads of awkward shapes."""
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

HOSTILE = "</script><img src=x onerror=alert(1)><!--&amp;\"'"

# Two jobs in steps of 10 s, so that every figure can be worked out by hand. 'capped' holds 2 slots until 100 s.
# 'wide' holds 6 from 0 s to 20 s, and its last task holds 2 from 20 s to 40 s.
STEPS = dict(
    pools=[dict(name="p", nodes=2, cores=4)],
    quotas=[dict(name="lab", slots=2)],
    jobs=[dict(name="capped", tasks=20, duration="10s", quota="lab", priority=1),
          dict(name="wide", tasks=4, duration="20s", slots=2)],
)
STUCK = dict(pools=[dict(name="p", nodes=2, unusable="keep")], jobs=[dict(name="j", tasks=10, duration="1m")],
             faults=[dict(at="90s", nodes=2, kind="unusable")])


def crowd(jobs, tasks, nodes, quotas, name="n"):
    """Jobs with random times and failures, spread over pools and quotas whose names all begin with `name`."""
    pools = min(nodes, 64)
    return dict(
        pools=[dict(name=f"{name}{i}", nodes=nodes // pools, cores=4) for i in range(pools)],
        quotas=[dict(name=f"{name.replace('/', '')}{i}", slots=3 + i % 50) for i in range(quotas)],
        jobs=[dict(name=f"{name}{i}x", tasks=tasks, quota=f"{name.replace('/', '')}{i % quotas}", retries=9,
                   duration=dict(mean="30s", distribution="exponential")) for i in range(jobs)],
        faults=[dict(job=f"{name}{i}x", rate=0.2, kind="fail") for i in range(min(jobs, 500))],
    )


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text(), re.DOTALL)[1])


class PageTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def drover(self, *words, status=0):
        done = subprocess.run([os.environ["DROVER"], *words], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def write(self, workload):
        (self.folder / "w.json").write_text(json.dumps(workload))
        return "w.json"

    def simulate(self, workload, *flags, status=0):
        self.drover("simulate", self.write(workload), "--report", "page.html", *flags, status=status)
        return self.folder / "page.html"
