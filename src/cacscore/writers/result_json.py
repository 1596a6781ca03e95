"""`result.json` and its JSON Schema."""

from os import PathLike
from pathlib import Path

import msgspec

from cacscore.errors import Cause, RefusedError
from cacscore.presence import exists, is_folder
from cacscore.readers.damage import refusing_damage
from cacscore.result import Result

RESULT_NAME = "result.json"
SCHEMA_PATH = Path(__file__).parent.parent / "result.schema.json"


def encode_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def read_result(path: str | PathLike[str]) -> Result:
    """Read a `result.json` back, given its path or its folder's."""
    with refusing_damage(str(path)):
        file = Path(path, RESULT_NAME) if is_folder(Path(path)) else Path(path)
        if not exists(file):
            raise RefusedError(
                Cause.NOT_FOUND, "does not exist", "Check the path, or score the scan", file=file
            )
        # Stored settings may have 0 and 1 for flags.
        return msgspec.json.decode(file.read_bytes(), type=Result, strict=False)


def encode_schema() -> bytes:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return encode_json(dialect | msgspec.json.schema(Result))


if __name__ == "__main__":
    SCHEMA_PATH.write_bytes(encode_schema())
