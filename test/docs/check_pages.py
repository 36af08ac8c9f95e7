"""Checks the manual's links, and its samples that need no compiler.

usage: check_pages.py WARMPOOL_COMMAND
"""

import functools
import re
import subprocess
import sys
import unittest

from manual import PAGES, ROOT, prose, samples

COMMAND = sys.argv.pop(1)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@functools.cache
def flags_of(verb):
    text = subprocess.check_output([COMMAND, verb, "--help"], text=True)
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


class Manual(unittest.TestCase):
    def test_every_link_leads_somewhere(self):
        broken = []
        for page in PAGES:
            for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.relative_to(ROOT)}: {link}")
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        readme = prose(ROOT / "README.md")
        pages = [f"docs/{page.name}" for page in ROOT.glob("docs/*.md")]
        self.assertEqual([page for page in pages if f"({page})" not in readme], [])

    def test_python_samples_compile(self):
        for sample in samples("python"):
            compile(sample.code, str(sample), "exec")

    def test_shell_samples_parse_and_use_real_flags(self):
        for sample in samples("sh"):
            with self.subTest(str(sample)):
                subprocess.run(["bash", "-n"], input=sample.code, text=True, check=True)
                lines = re.sub(r"(#| -- |\|).*", "", sample.code.replace("\\\n", " "))
                for verb, rest in re.findall(r"(?:^| |bin/)warmpool ([a-z]+)( .*|$)", lines, re.M):
                    used = set(re.findall(r"(?<= )--?[a-z][\w-]*", rest))
                    self.assertEqual(used - flags_of(verb), set())


if __name__ == "__main__":
    unittest.main()
