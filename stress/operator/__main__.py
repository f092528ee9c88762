import sys

from stress.operator.main import main

sys.exit(main(sys.argv[1:]))
