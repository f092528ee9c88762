"""The image's entry point: the reference operator, with the defect that `--defect` names."""

import argparse
import sys
from collections.abc import Sequence

from stress.operator import main as operator
from tests.mutants.defects import DEFECTS


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(allow_abbrev=False, epilog="The rest goes to the operator.")
    parser.add_argument("--defect", required=True, choices=DEFECTS)
    chosen, rest = parser.parse_known_args(argv)
    DEFECTS[chosen.defect].apply()
    print(f"seeded defect: {chosen.defect}", file=sys.stderr)
    return operator.main(rest)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
