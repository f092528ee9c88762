"""`compare` must flag an operator that is slowed on purpose, and not two sets of the same one.

Further arguments go to pytest.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from stress.report.commands import NOT_PASSED, OK, compare

RUNS = 3
SETS = {"first": [], "second": [], "slowed": ["--stress-operator-arg=--debounce=2s"]}

with tempfile.TemporaryDirectory() as folder:
    # In turns, so that a machine whose speed drifts moves every set alike.
    for _ in range(RUNS):
        for name, flags in SETS.items():
            reports = f"--stress-reports={folder}/{name}"
            tier_1 = ["pytest", "-q", "-m", "tier1", "-n", "4", reports, *flags, *sys.argv[1:]]
            subprocess.run([sys.executable, "-m", *tier_1], check=True)
    same, slowed = (compare(Path(folder, "first"), Path(folder, b)) for b in ("second", "slowed"))
print(f"The same operator is {'not ' * (same == OK)}flagged.")
print(f"The slowed one is {'not ' * (slowed != NOT_PASSED)}flagged.")
sys.exit((same, slowed) != (OK, NOT_PASSED))
