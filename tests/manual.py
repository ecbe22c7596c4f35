"""Reads the examples of the manual, so that tests can run them as they stand there."""
import re

from tests.cluster import SOURCE


def examples(page, heading, language):
    """The fenced blocks in that language under one heading of a page, which is named from docs/."""
    section = (SOURCE / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    assert blocks, f"no {language} block under {heading}"
    return blocks


def documented(page, heading):
    """The shell commands under one heading."""
    return "".join(examples(page, heading, "sh"))


def transcript(page, heading):
    """Each `$ command` under one heading, with the output that is shown below it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(examples(page, heading, "console")), re.MULTILINE)
