"""Each line of input names a site to hit; the result is printed as JSON."""

import json
import sys

import failpoints

# One site on each side of start(), since both orders must work.
sites = {"beta": failpoints.declare("beta")}
failpoints.start()
sites["alpha"] = failpoints.declare("alpha")

print("ready", flush=True)
for line in sys.stdin:
    print("result", json.dumps(sites[line.strip()].hit()), flush=True)
