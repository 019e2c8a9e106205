#!/usr/bin/env python3
"""Compiles and runs the examples in Markdown pages against an installed Drover.

Usage: check_examples.py PREFIX PAGE...

Each page has a scratch folder, with `drover` on PATH and examples/ linked. By its fence, a block is:

  cpp         compiled, and must exit with 0. Without `int main` it is wrapped in one. Stand-ins that it needs
              go in a comment just before the fence: <!-- prelude: void render(int) {} -->
  LANG NAME   saved in the folder as NAME
  yaml        given to `drover simulate`, which must take it
  console     run by bash, one `$ ` line at a time. Each must exit with 0, or with N if it ends in `# exits N`.
              The lines below it must appear in its output, in order; `...` matches anything.

Other blocks are not run.
"""
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

BLOCK = re.compile(
    r"(?:<!-- prelude:(?P<prelude>(?:(?!-->).)*)-->\s*?)?"
    r"^(?P<indent> *)```(?P<language>\w*) *(?P<name>\S*)\n(?P<body>.*?)^(?P=indent)```$",
    re.DOTALL | re.MULTILINE,
)
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(examples LANGUAGES CXX)
find_package(drover CONFIG REQUIRED COMPONENTS batch tbb)
link_libraries(drover::batch drover::tbb)
file(GLOB sources *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
endforeach()
"""


def program(block, place):
    prelude = block["prelude"] or ""
    if "int main" in block["body"]:
        return f"{prelude}\n{place}{block['body']}"
    include = re.compile(r"^ *#include.*$", re.MULTILINE)
    includes = "\n".join(["#include <drover/drover.hpp>", *include.findall(block["body"])])
    return f"{includes}\n{prelude}\nint main() {{\n{place}{include.sub('', block['body'])}}}\n"


def missing_line(shown, output):
    rest = (" ".join(line.split()) for line in output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if line.strip(". ") and not any(re.fullmatch(pattern, printed) for printed in rest):
            return line
    return None


def run(command, folder, shown=()):
    """Returns what is wrong, or nothing."""
    expected = re.search(r"# exits (\d+)$", command)
    done = subprocess.run(["bash", "-c", command], cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", timeout=120)
    if done.returncode != (int(expected[1]) if expected else 0):
        return f"{command}\nexited with {done.returncode}:\n{done.stdout}"
    if line := missing_line(shown, done.stdout):
        return f"{command}\ndid not print\n{line}\nbut\n{done.stdout}"
    return None


def check(block, folder, executable):
    body = textwrap.dedent(block["body"])
    if block["name"]:
        (folder / block["name"]).write_text(body)
    elif block["language"] == "cpp":
        yield run(str(executable), folder)
    elif block["language"] == "yaml":
        (folder / "unnamed.yaml").write_text(body)
        yield run("drover simulate unnamed.yaml --json | grep -q makespan_s", folder)
    elif block["language"] == "console":
        for session in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = session.splitlines()
            yield run(command, folder, shown)


def main(prefix, pages, scratch):
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    os.environ["XDG_STATE_HOME"] = str(scratch / "state")
    blocks = [(page, block.string.count("\n", 0, block.start("body")) + 1, block)
              for page in pages for block in BLOCK.finditer(page.read_text())]

    (scratch / "CMakeLists.txt").write_text(PROJECT)
    for page, line, block in blocks:
        if block["language"] == "cpp" and not block["name"]:
            (scratch / f"{page.stem}_{line}.cpp").write_text(program(block, f'#line {line} "{page}"\n'))
    build = scratch / "build"
    subprocess.run(["cmake", "-S", scratch, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"],
                   check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", build, "--", "-k0"], check=True)

    faults = 0
    for page, line, block in blocks:
        folder = scratch / "pages" / page.stem
        if not folder.exists():
            folder.mkdir(parents=True)
            (folder / "examples").symlink_to(Path(__file__).resolve().parents[2] / "examples")
        for fault in filter(None, check(block, folder, build / f"{page.stem}_{line}")):
            print(f"{page}:{line}: {fault}", file=sys.stderr)
            faults += 1
    print(f"{len(blocks)} blocks in {len(pages)} pages, {faults} wrong")
    return 1 if faults else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(main(Path(sys.argv[1]).resolve(), [Path(page) for page in sys.argv[2:]], Path(directory)))
