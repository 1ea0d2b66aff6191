import json
import re
from pathlib import Path

import pytest
from conftest import EXAMPLES, need

ROOT = EXAMPLES.parent
KINDS = {
    "config": ("compiler/config.c", [ROOT / "ekgen.json", *EXAMPLES.rglob("ekgen.json")]),
    "profile": ("runtime/profile_read.c", list(ROOT.glob("runtime/profiles/*.json"))),
}


def read(path: Path) -> dict:
    return json.loads(re.sub(r"(?m)^\s*//.*", "", path.read_text()))


def key_sets(schema: object) -> list[set[str]]:
    if not isinstance(schema, dict):
        return []
    own = [set(schema["properties"])] if "properties" in schema else []
    return own + [keys for part in schema.values() for keys in key_sets(part)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_schema_takes_our_files_and_has_the_readers_keys(kind: str) -> None:
    schema, (reader, files) = read(ROOT / f"docs/schemas/{kind}.json"), KINDS[kind]
    for file in files:
        need("jsonschema").validate(read(file), schema)
    lists = re.findall(r"EKRT_WORDS\(([^)]*)\)", (ROOT / reader).read_text())
    assert sorted(map(sorted, key_sets(schema))) == sorted(
        sorted(re.findall(r'"(.*?)"', words)) for words in lists
    )
