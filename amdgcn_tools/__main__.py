"""`python -m amdgcn_tools` is the `amdgcn` command."""

import sys

from amdgcn_tools.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
