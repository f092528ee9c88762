"""The image's entry point: the reference operator, with the defect that `--defect` names."""

import argparse
import sys
from collections.abc import Sequence

from stress.operator import main as operator
from tests.mutants.api_defects import API_DEFECTS
from tests.mutants.defects import DEFECTS

EVERY_DEFECT = DEFECTS | {defect.name: defect for defect in API_DEFECTS}


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(allow_abbrev=False, epilog="The rest goes to the operator.")
    parser.add_argument("--defect", required=True, choices=EVERY_DEFECT)
    chosen, rest = parser.parse_known_args(argv)
    EVERY_DEFECT[chosen.defect].apply()
    print(f"seeded defect: {chosen.defect}", file=sys.stderr)
    return operator.main(rest)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
