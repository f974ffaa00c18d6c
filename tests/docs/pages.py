"""The manual's pages, and the commands in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CALL = re.compile(r"(?<![\w./-])candor +([a-z-]+)(.*)")


@dataclass
class Command:
    line: str
    is_run: bool


def name_of(page):
    return str(page.relative_to(ROOT))


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def shell_lines(page):
    """Those of its blocks, without comments."""
    for excuse, language, text in BLOCK.findall(page.read_text()):
        for whole in text.replace("\\\n", " ").splitlines():
            line = re.sub(r"(^|\s)#.*", "", whole).strip().removeprefix("$ ")
            if line and (language in ("sh", "bash") or line.startswith("candor ")):
                yield Command(line, language in ("sh", "bash") and not excuse)


def calls_candor(line):
    return bool(CALL.search(line)) and not line.startswith(("conda ", "git ", "pip "))


def candor_commands(page):
    """Those of its blocks, and then those that its sentences and tables quote."""
    quoted = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]
    commands = [*shell_lines(page), *(Command(span, False) for span in quoted if span.startswith("candor "))]
    return [command for command in commands if calls_candor(command.line)]
