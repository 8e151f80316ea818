"""The runtime that a host program starts when it is run by itself. Its standard input is their socket."""

import sys

from ..main import main

sys.exit(main(["metal", "--serve"]))
