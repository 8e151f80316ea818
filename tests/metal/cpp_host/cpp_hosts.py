"""What the tests of `dojix metal` share."""

import json
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples/metal"
DOJIX = Path(sys.executable).with_name("dojix")
SMALL = ("--grid", "2x2")
REPORT = r"Program \d+ \(.*\): [\d,]+ cycles; the bottleneck is .*\n"


def rows(text):
    return [json.loads(line) for line in text.splitlines()]
