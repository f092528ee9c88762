"""The options are declared beside the plugin, which may not import `stress` to learn them."""

from pytest_etcd_stress.options import (
    BY_NAME,
    OPTIONS,
    RUN_PLUGIN,
    Option,
    add_to_argparse,
    add_to_pytest,
    is_among,
    join_path_values,
)

__all__ = [
    "BY_NAME",
    "OPTIONS",
    "RUN_PLUGIN",
    "Option",
    "add_to_argparse",
    "add_to_pytest",
    "is_among",
    "join_path_values",
]
