import signal
import sys

from tests.mutants.command import main

# So that a CI job's SIGTERM stops the pytest under way, as Ctrl-C does.
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    sys.exit(main(sys.argv[1:]))
except KeyboardInterrupt:
    sys.exit(130)
