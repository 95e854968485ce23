#!/usr/bin/env python3
"""`judge site`, straight from a checkout."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from judge.cli import main

main("site")
