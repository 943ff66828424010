"""One module per command. The only layer that prints or exits."""

import time

STARTED_NS = time.time_ns()  # before the code of any command is imported
