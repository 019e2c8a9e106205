"""Includes run one way, in the order that docs/architecture.md gives."""
import graphlib
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "src"
# What each folder builds on. It may include those, and all that they may.
BUILDS_ON = {
    "scheduler": [],
    "text": [],
    "system": [],
    "dispatch": ["scheduler"],
    "tbb": [],
    "workload": ["scheduler", "text"],
    "autoscale": ["workload"],
    "formats": ["autoscale"],
    "report": ["autoscale"],
    "record": ["report", "system"],
    "process/agent": ["scheduler", "text", "system"],
    "process": ["process/agent", "record"],
    "simulate": ["report"],
    "load": ["report"],
    "scenario": ["formats", "record"],
}


def folder_of(path):
    return max((folder for folder in BUILDS_ON if path.startswith(folder + "/")), key=len, default=None)


def allowed(folder):
    return {folder}.union(*map(allowed, BUILDS_ON[folder]))


def includes(file):
    return [name for name in re.findall(r'^#include "(.+)"', file.read_text(), re.M) if (SOURCES / name).exists()]


class Layers(unittest.TestCase):
    graph = {str(file.relative_to(SOURCES)): includes(file) for file in SOURCES.rglob("*.[ch]pp")}

    def test_a_folder_includes_only_what_it_builds_on(self):
        self.assertEqual([f"{file} includes {name}" for file, names in self.graph.items() for name in names
                          if folder_of(name) not in allowed(folder_of(file))], [])

    def test_no_header_comes_round_to_itself(self):
        self.assertEqual(set(graphlib.TopologicalSorter(self.graph).static_order()), set(self.graph))

    def test_public_headers_include_no_private_one(self):
        self.assertEqual([file.name for file in (ROOT / "include").rglob("*.hpp") if includes(file)], [])


if __name__ == "__main__":
    unittest.main()
