"""Runs the example that a test's first argument names. Exit status 77 means all was skipped."""

import subprocess
import sys
import unittest


def run(*arguments, text=""):
    return subprocess.run(
        [sys.argv[1], *arguments], input=text.encode(), capture_output=True, check=False
    )


def main(first_test=2):
    outcome = unittest.main(argv=[sys.argv[0], *sys.argv[first_test:]], exit=False).result
    if not outcome.wasSuccessful():
        sys.exit(1)
    sys.exit(77 if len(outcome.skipped) == outcome.testsRun else 0)
