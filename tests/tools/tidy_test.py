import json
import os
import shlex
import subprocess
import sys

import pytest
from fake_machine import ROOT

FILES = {
    ".clang-tidy": "Checks: '-*,modernize-use-nullptr'\nWarningsAsErrors: '*'\n",
    "system/handle.h": "typedef int Handle;\n",
    "main.cpp": "#include <handle.h>\ntypedef int Count;\nHandle handle = 0;\n#ifdef EXTRA\nint* extra = 0;\n#endif\n",
    "flags": "",
}


def tidy(clone, changes=None, source="main.cpp"):
    for name, text in (FILES | (changes or {})).items():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(text)
    build = clone / "build"
    build.mkdir(exist_ok=True)
    main = str(clone / "main.cpp")
    flags = ["-isystem", str(clone / "system"), *(clone / "flags").read_text().split()]
    command = shlex.join([os.environ.get("CXX", "/usr/bin/c++"), *flags, "-c", main])
    (build / "compile_commands.json").write_text(
        json.dumps([{"directory": str(build), "command": command, "file": main}])
    )
    arguments = [sys.executable, ROOT / "tools/tidy.py", "--build", build, "--cache", clone.parent / "cache", source]
    return subprocess.run(arguments, cwd=clone, capture_output=True, text=True, check=False)


def test_a_pass_counts_in_another_clone(tmp_path):
    first, second = tidy(tmp_path / "first"), tidy(tmp_path / "second clone")
    assert (first.returncode, second.returncode) == (0, 0)
    assert "1 to check" in first.stdout
    assert "0 to check" in second.stdout


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"main.cpp": "int* pointer = 0;\n"}, "modernize-use-nullptr"),
        ({"main.cpp": "#include <absent.h>\n"}, "absent.h"),
        ({"system/handle.h": "typedef int* Handle;\n"}, "modernize-use-nullptr"),
        ({"flags": "-DEXTRA"}, "modernize-use-nullptr"),
        ({".clang-tidy": "Checks: '-*,modernize-use-using'\nWarningsAsErrors: '*'\n"}, "modernize-use-using"),
    ],
)
def test_any_changed_input_is_checked_and_a_failure_is_never_cached(tmp_path, changes, complaint):
    assert tidy(tmp_path / "clone").returncode == 0
    for _ in range(2):
        done = tidy(tmp_path / "clone", changes)
        assert done.returncode == 1
        assert complaint in done.stdout


def test_a_source_that_nothing_builds_fails(tmp_path):
    done = tidy(tmp_path / "clone", {"orphan.cpp": ""}, source="orphan.cpp")
    assert done.returncode == 1
    assert "orphan.cpp" in done.stdout
