"""Pushes images to the user's registry, in repositories whose names start with `etcd-stress-`."""

import re

from stress import progress
from stress.cluster import cache, programs
from stress.cluster.engine import Engine
from stress.errors import StressError


def repository(registry: str, image: str) -> str:
    last_word = image.rpartition("/")[2].partition(":")[0]
    return f"{registry}/etcd-stress-{re.sub('[^a-z0-9]+', '-', last_word).strip('-')}"


def push(engine: Engine, registry: str, image: str) -> str:
    """Return its name there. The tag follows its content, so no node runs a stale copy."""
    tag = str(engine.client.images.get(image).id).rpartition(":")[2][:12]
    return push_as(engine, image, f"{repository(registry, image)}:{tag}")


def push_as(engine: Engine, image: str, name: str) -> str:
    with cache.lock(name), progress.step(f"pushing {name}"):
        programs.run(*engine.command, "tag", image, name, env=engine.env)
        try:
            # The command, unlike the library, knows every kind of credential helper.
            programs.run(*engine.command, "push", "--quiet", name, env=engine.env)
        except StressError as error:
            raise StressError(f"{error}\nCheck --stress-registry, and `docker login`.") from None
        finally:
            programs.run(*engine.command, "rmi", "--no-prune", name, env=engine.env)
    return name
