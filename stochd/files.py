"""Reads users' documents within limits, and replaces files atomically."""

import json
import os
import re
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path

from stochd.errors import InputError, printable
from stochd.schema import M, suggestion, validate

MAX_DOCUMENT_BYTES = 256 * 1024
MAX_TOML_LINE = 2000  # tomllib takes quadratic time over a long dotted key


def read_bytes(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> bytes:
    """The content of a file that is neither empty nor over `max_bytes`."""
    try:
        if path.is_fifo():
            raise InputError(printable(f"{path}: is a pipe; give a regular file"))
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(printable(f"{path}: {error.strerror}; check the path and its permissions")) from None
    if len(content) > max_bytes:
        raise InputError(printable(f"{path}: too large; the limit is {max_bytes // 1024} KiB"))
    if not content.strip():
        raise InputError(printable(f"{path}: the file is empty"))
    return content


def find_shipped(source: str | Path, folder: Path, suffix: str, kind: str) -> Path:
    """The path that `source` means: a bare word that is no file names one of those shipped in `folder`."""
    path = Path(source)
    if not re.fullmatch(r"[\w-]{1,64}", str(source)) or path.is_file():
        return path
    names = sorted(shipped.stem for shipped in folder.glob(f"*{suffix}"))
    if path.name.lower() not in names:
        raise InputError(f"{source}: no such file or shipped {kind}; {suggestion(path.name, names)}")
    return folder / f"{path.name.lower()}{suffix}"


def load_toml(model: type[M], path: Path) -> M:
    return _load(model, path, "TOML", _parse_toml, MAX_DOCUMENT_BYTES)


def load_json(model: type[M], path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> M:
    return _load(model, path, "JSON", _parse_json, max_bytes)


def write_atomically(path: Path, content: str | bytes) -> None:
    """After a kill or a power cut, `path` holds either all of its old content or all of the new."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
        try:
            draft.write(content.encode() if isinstance(content, str) else content)
            draft.flush()
            os.fchmod(draft.fileno(), 0o644)
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _load(model: type[M], path: Path, language: str, parse: Callable[[str], object], max_bytes: int) -> M:
    try:
        document = parse(read_bytes(path, max_bytes).decode("utf-8-sig"))
    except UnicodeDecodeError:
        cause = "not UTF-8 text; save it as UTF-8"
    except RecursionError:
        cause = "nested too deeply"
    except ValueError as error:
        cause = f"not valid {language}, or cut short: {str(error)[:200]}"
    else:
        return validate(model, document, str(path))
    raise InputError(printable(f"{path}: {cause}"))


def _parse_toml(text: str) -> object:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_TOML_LINE:
            raise ValueError(f"line {number} is too long or too deeply nested (over {MAX_TOML_LINE} characters)")
    return tomllib.loads(text)


def _parse_json(text: str) -> object:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    table: dict[str, object] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key '{key}' appears twice")
        table[key] = value
    return table
