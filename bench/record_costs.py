"""Rewrite tiers/costs.json from runs of the reference operator. Scenarios they lack are kept."""

import argparse
import json
from pathlib import Path

from stress import shipped
from stress.config import costs
from stress.record.run_folder import RunFolder

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
measured = costs.measured_in(RunFolder.open(run).summary() for run in parser.parse_args().runs)
tiers = shipped.path("tiers")
table = {**costs.shipped_costs(), **measured}
rows = [
    f" {json.dumps(key)}: {json.dumps(cost)}"
    for key, cost in sorted(table.items())
    if (tiers / key.partition("::")[0]).exists()
]
(tiers / costs.SHIPPED).write_text("{\n" + ",\n".join(rows) + "\n}\n")
