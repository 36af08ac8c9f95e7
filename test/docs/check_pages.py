"""Checks the manual's links, and its samples that need no compiler.

usage: check_pages.py WARMPOOL_COMMAND FIRST_PROGRAM
"""

import functools
import os
import re
import subprocess
import sys
import unittest

from manual import PAGES, ROOT, prose, samples

COMMAND = sys.argv.pop(1)
FIRST_PROGRAM = sys.argv.pop(1)
SOURCE_FOLDERS = ("bench", "cmake", "examples", "include", "lib", "test", "tools")


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@functools.cache
def flags_of(verb):
    text = subprocess.check_output([COMMAND, verb, "--help-all"], text=True)
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


class Manual(unittest.TestCase):
    def test_every_link_leads_somewhere(self):
        broken = []
        for page in PAGES:
            for link in re.findall(r"(?:\]\(|src=\")(?!\w+:)([^)\"\s]+)", prose(page)):
                if not leads_somewhere(page, link):
                    broken.append(f"{page.relative_to(ROOT)}: {link}")
        self.assertEqual(broken, [])

    def test_every_page_that_the_source_names_exists(self):
        named = [
            (path, link)
            for folder in SOURCE_FOLDERS
            for path in (ROOT / folder).rglob("*")
            if path.is_file()
            for link in re.findall(
                r"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text(encoding="latin-1")
            )
        ]
        self.assertTrue(named)
        broken = [each for each in named if not leads_somewhere(ROOT / "README.md", each[1])]
        self.assertEqual(broken, [])

    def test_the_contents_list_every_page(self):
        contents = prose(ROOT / "docs/README.md")
        pages = [page.name for page in ROOT.glob("docs/*.md") if page.name != "README.md"]
        self.assertEqual([page for page in pages if f"({page})" not in contents], [])

    def test_the_first_program_is_the_example_and_prints_what_the_page_says(self):
        page = ROOT / "docs/first-program.md"
        files = [ROOT / "examples/first" / name for name in ("first.cpp", "CMakeLists.txt")]
        output = subprocess.check_output(
            [FIRST_PROGRAM], env={**os.environ, "WARMPOOL_DRIVER": "sim"}, text=True
        )
        self.assertEqual(
            [each.code for each in samples("cpp", "cmake", "text") if each.page == page],
            [*(file.read_text(encoding="utf-8") for file in files), output],
        )

    def test_no_sample_shifts_an_int_to_gibibytes(self):
        # A reader who changes `1 << 30` to `4 << 30` gets an overflow.
        manual = [each for each in samples("cpp", "c") if each.page.parent == ROOT / "docs"]
        risky = [str(each) for each in manual if re.search(r"\b\d+ << [23]\d", each.code)]
        self.assertEqual(risky, [])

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
