"""`python -m hiertopics` is the `hiertopics` command."""

import sys

from hiertopics.cli.main import run

sys.exit(run())
