"""gofail for Python: named sites that a test arms from outside, and a client that arms them."""

from failpoints.client import Client
from failpoints.errors import FailpointError
from failpoints.runtime import declare, start
from failpoints.settings import environment
from failpoints.site import Site
from failpoints.transport import Transport

__all__ = ["Client", "FailpointError", "Site", "Transport", "declare", "environment", "start"]
