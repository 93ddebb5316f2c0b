"""What a kernel specification starts: `-m lastgasp.jupyter CONNECTION_FILE PYTHON ARGUMENT...`."""

import sys

from lastgasp.errors import LastgaspError
from lastgasp.jupyter.launcher import launch

try:
    launch(sys.argv[1], sys.argv[2], sys.argv[3:])
except LastgaspError as error:
    sys.exit(f"lastgasp: {error.problem} Add the kernel again with `lastgasp jupyter install`.")
