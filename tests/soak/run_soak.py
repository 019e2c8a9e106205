"""run_soak.py DROVER SECONDS [SEED]: keeps `drover run` under random work, cancels, failures and kills.

A live run takes new work only from standard input, and has quotas and several jobs only from a file, so there are
runs of both kinds, side by side. Nothing changes the quota of a live run. The seed fixes the work and the order of
the mishaps, but not what they hit.
"""
import ctypes
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from run_checks import (QUOTAS, SLOTS, check_flat, check_limits, check_record, check_repeats, query, read_witness,
                        record_kib, recorded_results, require)

TASK = ["sh", str(Path(__file__).resolve().with_name("task.sh"))]
TIMEOUT = "400ms"
TASKS_A_SECOND = 20  # In each run.
TICK = 0.25
TICKS_BETWEEN_MISHAPS = 4
# In less time than this, a run does not warm up.
SECONDS_TO_JUDGE_GROWTH = 100
PATIENCE = 120
PR_SET_CHILD_SUBREAPER = 36
PR_SET_THP_DISABLE = 41


def proc(pid, file):
    """Empty if the process is gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{file}").read_text()
    return ""


def children(pid):
    return [int(child) for child in proc(pid, f"task/{pid}/children").split()]


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def is_alive(pid):
    return bool(proc(pid, "cmdline"))


def kill(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        require(time.monotonic() < deadline, f"waited in vain until {what}")
        time.sleep(0.01)


def usage(pid):
    status = dict(line.split(":", 1) for line in proc(pid, "status").splitlines())
    # Pages of the program's own files come and go as the system likes.
    return {"RSS KiB": int(status["RssAnon"].split()[0]), "threads": int(status["Threads"]),
            "descriptors": len(os.listdir(f"/proc/{pid}/fd")), "children": len(children(pid))}


class Run:
    """One run and its mishaps, in a process of its own that inherits whatever the run leaves behind."""

    def __init__(self, drover, folder, seconds, seed, mishaps):
        self.drover, self.folder, self.seconds, self.mishaps = drover, folder, seconds, mishaps
        self.random = random.Random(f"{seed} {folder.name}")
        self.jobs, self.cancelled, self.inputs, self.kills = {}, set(), [], []
        self.witness, self.record = folder / "witness", folder / "run/record.db"
        self.session, self.results_at_kills = 0, set()
        self.suffered = Counter()
        self.samples = defaultdict(list)

    def start(self, *words):
        environment = dict(os.environ, SOAK_WITNESS=str(self.witness), SOAK_SESSION=str(self.session),
                           SOAK_SALT=str(self.random.randrange(10**6)))
        with open(self.folder / "stdout", "a") as out, open(self.folder / "stderr", "a") as errors:
            self.driver = subprocess.Popen([self.drover, *words], cwd=self.folder, env=environment, bufsize=0,
                                           stdin=subprocess.PIPE, stdout=out, stderr=errors)
        wait_until(lambda: self.agent() or self.driver.poll() is not None, "the run has an agent")

    def start_run(self, *words):
        self.start("run", "--dir", "run", f"-j{SLOTS}", "--kill-after", "200ms", *words)

    def ask(self, verb, *words):
        done = subprocess.run([self.drover, verb, self.folder / "run", *words], capture_output=True, text=True)
        require(done.returncode == 0, f"drover {verb} failed: {done.stderr}")

    def agent(self):
        return next((pid for pid in children(self.driver.pid) if "\0agent" in proc(pid, "cmdline")), None)

    def keepers(self):
        agent = self.agent()
        return [pid for pid in children(agent) if proc(pid, "comm") == "slot-keeper\n"] if agent else []

    def kill_one_of(self, pids):
        """Waits for the clean-up, since processes may survive if an agent and a keeper die together."""
        victim = self.random.choice(pids)
        tree = [victim, *descendants(victim)]
        begin = self.witness.stat().st_size
        kill(victim)
        wait_until(lambda: not any(map(is_alive, tree)), "the tasks of a killed process are gone")
        self.kills.append((begin, self.witness.stat().st_size))

    def kill_keeper(self):
        if keepers := self.keepers():
            self.kill_one_of(keepers)
        return bool(keepers)

    def kill_agent(self):
        # An agent that dies before it is ready aborts the run. One with a keeper is past that.
        if ready := bool(self.keepers()):
            self.kill_one_of([self.agent()])
        return ready

    def kill_driver(self):
        self.driver.kill()
        self.driver.wait()
        self.results_at_kills |= recorded_results(self.record)
        self.session += 1
        self.cancelled.clear()
        self.start("resume", "run")
        return True

    def look(self):
        self.ask(self.random.choice(["why", "jobs", "tasks"]))
        return True

    def sample(self):
        if "kill_driver" in self.mishaps:
            return
        self.samples["driver"].append({**usage(self.driver.pid), "record KiB": record_kib(self.record)})
        if "kill_agent" not in self.mishaps:
            self.samples["agent"].append(usage(self.agent()))

    def endure(self):
        """Lasts its seconds, and until each mishap has happened."""
        self.began = time.monotonic()
        deck, ticks = [], 0
        while self.elapsed() < self.seconds or len(self.suffered) < len(self.mishaps):
            require(self.elapsed() < self.seconds + PATIENCE, f"only these mishaps could happen: {self.suffered}")
            time.sleep(self.random.uniform(0, 2 * TICK))
            require(self.driver.poll() is None, f"the driver ended early, with {self.driver.returncode}")
            self.feed()
            for orphan in set(children(os.getpid())) - {self.driver.pid}:
                os.waitpid(orphan, os.WNOHANG)
            ticks += 1
            if ticks % TICKS_BETWEEN_MISHAPS == 0:
                self.sample()
                time.sleep(self.random.uniform(0, 0.02))
                deck = deck or self.random.sample(self.mishaps, len(self.mishaps))
                if getattr(self, mishap := deck.pop())():
                    self.suffered[mishap] += 1

    def elapsed(self):
        return time.monotonic() - self.began

    def judge(self):
        lives = read_witness(self.witness)
        check_repeats(lives, self.kills)
        peaks = check_limits(self.jobs, lives)
        successes, tasks, attempts = check_record(self.record, self.jobs, self.cancelled, lives)
        require(self.results_at_kills <= recorded_results(self.record), "a resume lost or replaced a result")
        require(successes, "no task succeeded")
        require(self.driver.returncode == (0 if tasks.keys() == {"succeeded"} else 1),
                f"the exit status is {self.driver.returncode}")
        for attempt, words in lives:
            given = self.inputs[attempt.task] if self.inputs else ""
            require(words[min(words)] == f"input={given}", f"{attempt} got the wrong input")
        if self.session == 0:
            printed = Counter((self.folder / "stdout").read_text().splitlines())
            require(all(printed[f"{job} {task}"] == 1 for job, task in successes), "a success was not printed once")
        lines = [f"tasks: {tasks}", f"attempts: {attempts}", f"mishaps: {dict(self.suffered)}", f"most at once: {peaks}"]
        if self.seconds >= SECONDS_TO_JUDGE_GROWTH:
            lines += [check_flat(name, samples) for name, samples in self.samples.items()]
        return lines

    def soak(self):
        # With huge pages, the kernel adds 2 MiB to a process's RSS whenever it likes.
        for option in (PR_SET_CHILD_SUBREAPER, PR_SET_THP_DISABLE):
            require(ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0, f"prctl {option} failed")
        self.folder.mkdir()
        self.witness.touch()
        try:
            self.begin()
            self.endure()
            self.end()
            self.driver.wait(PATIENCE)
            left = [proc(pid, "cmdline") for pid in descendants(os.getpid()) if is_alive(pid)]
            require(not left, f"processes are left: {left}")
        finally:
            while pids := descendants(os.getpid()):
                for pid in pids:
                    kill(pid)
                os.wait()
        sys.stdout.write("\n  ".join([self.folder.name, *self.judge()]) + "\n")


class StreamRun(Run):
    """One job, whose tasks come in bursts on standard input."""

    def begin(self):
        self.jobs["main"] = {"tasks": 0, "retries": 1}
        self.start_run("--retries", "1", "--backoff", "10ms", "--timeout", TIMEOUT, "--", *TASK)

    def feed(self):
        burst = [self.random.randbytes(self.random.randint(1, 100)).hex()
                 for _ in range(self.random.randint(1, round(2 * TICK * TASKS_A_SECOND) - 1))]
        self.inputs += burst
        self.jobs["main"]["tasks"] += len(burst)
        self.driver.stdin.write("".join(line + "\n" for line in burst).encode())

    def end(self):
        self.driver.stdin.close()


class FileRun(Run):
    """Jobs that arrive at random times, under a tree of quotas."""

    def begin(self):
        draw = self.random
        arrival = 0
        self.arrivals = {}
        # Spare jobs keep the run alive and busy, however late the soak ends.
        while arrival < self.seconds + 2 * PATIENCE:
            name = f"job{len(self.jobs)}"
            self.arrivals[name] = arrival
            job = {"name": name, "submit": f"{round(arrival * 1000)}ms", "tasks": draw.randint(1, 19), "command": TASK,
                   "env": {"SOAK_SALT": str(draw.randrange(10**6))}, "quota": draw.choice(list(QUOTAS)),
                   "priority": draw.choice([0, 0, 0, 1, 2]), "preemptible": draw.random() < 0.3,
                   "retries": draw.randrange(3), "backoff": draw.choice(["0s", "50ms"]), "timeout": TIMEOUT}
            if self.jobs and draw.random() < 0.1:
                job["after"] = next(reversed(self.jobs))
            self.jobs[name] = job
            # Jobs come in clumps, so that they compete.
            arrival += draw.expovariate(TASKS_A_SECOND / 30) if draw.random() < 1 / 3 else 0
        quotas = [{"name": name, "slots": slots, "weight": draw.randint(1, 4)} for name, slots in QUOTAS.items()]
        (self.folder / "jobs.json").write_text(json.dumps({"quotas": quotas, "jobs": list(self.jobs.values())}))
        self.start_run("jobs.json")

    def feed(self):
        pass

    def cancel(self, *names):
        names = names or [self.next_busy_job()]
        self.ask("cancel", *names)
        self.cancelled.update(names)
        return True

    def next_busy_job(self):
        """The job that next shows life, or after a while any job."""
        with open(self.witness) as witness:
            witness.seek(0, os.SEEK_END)
            for _ in range(50):
                if (line := witness.readline()).endswith("\n"):
                    return line.split()[0]
                time.sleep(0.01)
        return self.random.choice(list(self.jobs))

    def end(self):
        # The run's clock is behind after each resume.
        now = query(self.record, "SELECT max(end_ns) / 1e9 FROM sessions")[0][0]
        self.cancel(*(name for name, arrival in self.arrivals.items() if arrival > now))


RUNS = {
    "stream": (StreamRun, ["look", "kill_keeper"]),
    "stream-losing-agents": (StreamRun, ["kill_agent", "kill_keeper"]),
    "file": (FileRun, ["cancel", "look", "kill_keeper"]),
    "file-losing-drivers": (FileRun, ["cancel", "kill_keeper", "kill_agent", "kill_driver"]),
}


def main(drover, seconds, seed="0"):
    folder = Path(tempfile.mkdtemp(prefix="drover-soak-"))
    began = time.monotonic()
    runs = [multiprocessing.Process(name=name, target=kind(os.path.abspath(drover), folder / name, int(seconds), seed,
                                                           mishaps).soak) for name, (kind, mishaps) in RUNS.items()]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    if any(run.exitcode != 0 for run in runs):
        sys.exit(f"The soak failed with seed {seed}. Its runs are kept in {folder}")
    shutil.rmtree(folder)
    cpu, took = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic() - began
    print(f"Seed {seed} passed in {took:.0f} s, on {cpu / took:.0%} of one CPU")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else sys.exit(__doc__)
