"""gofail for Python: named sites that a test arms from outside, and a client that arms them.

It needs only the standard library. It differs from gofail v0.2.0 in these ways:

- Slips such as `1*`, `off->`, `return(maybe)` and `sleep("10")` are refused, by the client too.
  gofail accepts them, and `1*` crashes it on the next hit.
- Bad terms in GOFAIL_FAILPOINTS make `start()` raise. gofail leaves the site disarmed.
- A batch with one bad entry arms nothing. gofail may arm some of the others.
- Hits on a sleeping site count and run at once. In gofail they wait their turn, uncounted.
- A bare `return` before `->` gives True. In gofail it gives no value.
"""

from failpoints.client import Client
from failpoints.errors import FailpointError
from failpoints.runtime import declare, start
from failpoints.settings import environment
from failpoints.site import Site
from failpoints.transport import Transport

__all__ = ["Client", "FailpointError", "Site", "Transport", "declare", "environment", "start"]
