import sys

from lastgasp.cli.main import main

sys.exit(main())
