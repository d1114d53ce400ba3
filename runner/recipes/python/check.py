"""Runs a project's tests with pytest, which also finds those written for unittest."""

import os
import sys

import pytest

# The project is not installed, as that would run its build backend. Its sources stand in for it.
sources = [os.getcwd(), os.path.abspath("src")]
sys.path[:1] = sources
os.environ["PYTHONPATH"] = os.pathsep.join(sources)

status = pytest.main(["--tb=short", "-ra", "-p", "no:cacheprovider"])
sys.exit(0 if status == pytest.ExitCode.NO_TESTS_COLLECTED else status)
