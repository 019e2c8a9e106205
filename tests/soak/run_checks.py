"""Judges a soaked run by what was submitted, what its tasks wrote down, and what /proc showed."""
import sqlite3
from collections import Counter, defaultdict, namedtuple
from contextlib import closing
from statistics import median

SLOTS = 4
QUOTAS = {"lab": 3, "lab/a": 2, "lab/b": 2, "lab/b/deep": 1, "other": 2}
LOSSES_THAT_FAIL = 3
# The driver keeps the record's latest pages in SQLite's cache, which takes a long time to fill. A page of 4 KiB and
# its header take 5 KiB there.
PAGE_CACHE_KIB = 2000
MEMORY_PER_CACHED_KIB = 1.25
SLACK_KIB = 256

Attempt = namedtuple("Attempt", "job task attempt session")


class Failure(Exception):
    pass


def require(holds, what):
    if not holds:
        raise Failure(what)


def query(file, sql):
    # Read-only, so that a killed driver's log is left for the resume to recover.
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as record:
        record.row_factory = sqlite3.Row
        return record.execute(sql).fetchall()


def record_kib(file):
    return query(file, "SELECT page_count * page_size / 1024 FROM pragma_page_count, pragma_page_size")[0][0]


def recorded_results(file):
    return set(query(file, "SELECT job, task, attempt, session FROM attempts WHERE outcome = 'succeeded' OR standing = 1"))


def read_witness(file):
    """For each attempt that ran, its words by their offsets. All append to one file, so that is their order."""
    lives = defaultdict(dict)
    offset = 0
    for line in file.read_text().splitlines(keepends=True):
        job, task, attempt, session, pid, word = line.split()
        lives[Attempt(job, int(task), int(attempt), int(session)), pid][offset] = word
        offset += len(line)
    return [(attempt, words) for (attempt, _), words in lives.items()]


def check_limits(jobs, lives):
    """Returns the most tasks that were seen at once under each limit."""
    limits = {"slots": SLOTS, **QUOTAS}
    held, peak, running = Counter(), Counter(), Counter()
    starts = [(min(words), False, attempt) for attempt, words in lives]
    for _, ends, attempt in sorted(starts + [(max(words), True, attempt) for attempt, words in lives]):
        step = -1 if ends else 1
        running[attempt[:2]] += step
        require(running[attempt[:2]] <= 1, f"{attempt} overlaps another attempt of its task")
        quota = jobs[attempt.job].get("quota", "") + "/"
        for name in ["slots", *(name for name in QUOTAS if quota.startswith(name + "/"))]:
            held[name] += step
            peak[name] = max(peak[name], held[name])
            require(held[name] <= limits[name], f"{attempt} passed the limit of {name}")
    return dict(peak)


def check_repeats(lives, kills):
    """An attempt runs twice only if a kill took its report. Each kill is the range of offsets that it lasted."""
    starts = {}
    for attempt, words in lives:
        if attempt in starts:
            require(any(starts[attempt] <= end and begin <= min(words) for begin, end in kills), f"{attempt} ran twice")
        starts[attempt] = min(words)


def check_task(name, rows, lives, retries):
    """Returns 'succeeded' or 'failed', or None if the task has no result."""
    require([row["attempt"] for row in rows] == list(range(len(rows))), f"{name} lacks an attempt on record")
    for row in rows:
        require(row["outcome"], f"{name} still runs on record")
        if row["outcome"] in ("succeeded", "failed"):
            said = [word for attempt, words in lives if attempt[2:] == (row["attempt"], row["session"])
                    for word in words.values()]
            require(f"exit={row['exit_code']}" in said, f"{name} did not end as the record says: {said}")
            require((row["exit_code"] == 0) == (row["outcome"] == "succeeded"), f"{name} has the wrong outcome")

    results = [row for row in rows if row["outcome"] == "succeeded" or row["standing"] == 1]
    if not results:
        return None
    last = rows[-1]
    require(results == [last], f"{name} ended more than once, or has an attempt after its end")
    latest, _ = max(lives, key=lambda life: max(life[1]), default=(None, None))
    require(not latest or (latest.session, latest.attempt) <= (last["session"], last["attempt"]),
            f"{name} ran again after its end")
    outcomes = Counter(row["outcome"] for row in rows if row["standing"] != 2)
    failures = outcomes["failed"] + outcomes["timeout"]
    if last["outcome"] == "succeeded":
        require(failures <= retries, f"{name} had too many retries")
        return "succeeded"
    require(failures == retries + 1 or outcomes["lost"] >= LOSSES_THAT_FAIL, f"{name} did not get its retries")
    return "failed"


def check_record(file, jobs, cancelled, lives):
    """Returns the tasks that succeeded, and counts of all tasks and attempts."""
    rows, lives_of = defaultdict(list), defaultdict(list)
    for row in query(file, "SELECT name, attempts.* FROM attempts JOIN jobs ON job = id ORDER BY attempt"):
        rows[row["name"], row["task"]].append(row)
    for life in lives:
        lives_of[life[0][:2]].append(life)
    attempts = Counter(row["outcome"] for of_task in rows.values() for row in of_task)
    recorded = {row["name"]: row for row in query(file, "SELECT * FROM jobs")}
    require(recorded.keys() == jobs.keys(), "the jobs on record are not those that were submitted")

    successes, totals, unsuccessful = [], Counter(), set()
    for name, job in jobs.items():
        ends = Counter()
        blocked = job.get("after") in unsuccessful
        for task in ((name, index) for index in range(job["tasks"])):
            require(not (blocked and task in lives_of), f"{task} ran after a job that did not succeed")
            end = check_task(task, rows.pop(task, []), lives_of.pop(task, []), job["retries"])
            require(end or blocked or name in cancelled, f"{task} was lost")
            ends[end or "stopped"] += 1
            if end == "succeeded":
                successes.append(task)
        row = recorded[name]
        counts = Counter(succeeded=row["succeeded"], failed=row["failed"], stopped=row["cancelled"] + row["skipped"])
        require(ends == counts, f"{name} has the counts {counts} on record, and its tasks add up to {ends}")
        totals += ends
        if ends["succeeded"] != job["tasks"]:
            unsuccessful.add(name)
    require(not rows and not lives_of, f"tasks that nobody submitted: {[*rows, *lives_of][:5]}")
    return successes, dict(totals), dict(attempts)


def check_flat(name, samples):
    """Compares the last fifth of a process's samples with the second. Returns the figures as text."""
    fifth = len(samples) // 5
    early, late = ({key: [sample[key] for sample in part] for key in samples[0]}
                   for part in (samples[fifth:2 * fifth], samples[-fifth:]))
    before, after = ({key: median(values) for key, values in part.items()} for part in (early, late))
    figures = f"{name}: " + ", ".join(f"{key} {before[key]:.0f} -> {after[key]:.0f}" for key in before)
    cached = [MEMORY_PER_CACHED_KIB * min(part.get("record KiB", 0), PAGE_CACHE_KIB) for part in (before, after)]
    require(after["RSS KiB"] <= before["RSS KiB"] + cached[1] - cached[0] + SLACK_KIB, f"memory grew in the {figures}")
    # A slot gets its keeper, and the agent a socket to it, only when the slot is needed.
    unopened = max(0, SLOTS - max(early["children"])) if name == "agent" else 0
    for key, room in (("threads", 0), ("descriptors", unopened), ("children", unopened)):
        require(after[key] <= max(early[key]) + room, f"{key} grew in the {figures}")
    return figures
