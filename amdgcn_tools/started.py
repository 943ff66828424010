"""When this package was imported. The cache has to know whether our own files were edited after that."""

import time

STARTED_NS = time.time_ns()
