"""Validates configs with the jsonschema package: `schema.py SCHEMA CONFIG...` prints the names of those it refuses."""

import json
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator


def undescribed(node):
    """The keys that an editor could not explain."""
    if isinstance(node, list):
        for item in node:
            yield from undescribed(item)
    elif isinstance(node, dict):
        if "additionalProperties" in node:
            yield from (name for name, key in node["properties"].items() if "description" not in json.dumps(key))
        for child in node.values():
            yield from undescribed(child)


schema = json.loads(Path(sys.argv[1]).read_text())
Draft7Validator.check_schema(schema)
missing = set(undescribed(schema))
assert not missing, f"these keys have no description: {missing}"
for path in map(Path, sys.argv[2:]):
    errors = [error.message for error in Draft7Validator(schema).iter_errors(tomllib.loads(path.read_text()))]
    if errors:
        print(path.name)
        print(path.name, *errors, sep="\n  ", file=sys.stderr)
