"""Reads users' documents within limits, and replaces files atomically."""

import fcntl
import json
import logging
import os
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from stochd.errors import InputError, printable
from stochd.schema import MAX_DEPTH, M, suggestion, validate

T = TypeVar("T")

MAX_DOCUMENT_BYTES = 256 * 1024
# Parsed, a table or a value takes a hundred times the room of its text. The longest training run's checkpoint fits.
MAX_JSON_TABLES, MAX_JSON_VALUES, MAX_JSON_KEYS = 120_000, 800_000, 40_000
DRAFT_PREFIX = ".stochd-draft-"
# tomllib's time and memory grow with the square of the number of parts in a dotted key.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}){{{MAX_DEPTH}}}", re.MULTILINE)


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


def shipped_names(folder: Path, suffix: str) -> list[str]:
    return sorted(shipped.stem for shipped in folder.glob(f"*{suffix}"))


def find_shipped(source: str | Path, folder: Path, suffix: str, kind: str) -> Path:
    """The path that `source` means: a bare word that is no file names one of those shipped in `folder`."""
    path = Path(source)
    if not re.fullmatch(r"[\w-]{1,64}", str(source)) or path.is_file():
        return path
    names = shipped_names(folder, suffix)
    if path.name.lower() not in names:
        raise InputError(f"{source}: no such file or shipped {kind}; {suggestion(path.name, names)}")
    return folder / f"{path.name.lower()}{suffix}"


def read_toml(path: Path) -> dict[str, Any]:
    """Parsed within the limits, and not yet validated."""
    return _read(path, "TOML", _parse_toml, MAX_DOCUMENT_BYTES)


def load_toml(model: type[M], path: Path) -> M:
    return validate(model, read_toml(path), str(path))


def load_json(model: type[M], path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> M:
    return validate(model, _read(path, "JSON", _parse_json, max_bytes), str(path))


def write_atomically(path: Path, content: str | bytes, max_bytes: int | None = None) -> None:
    """Give the `max_bytes` that the file will be read with, so that a good file never makes way for a useless one."""
    data = content.encode() if isinstance(content, str) else content
    if max_bytes is not None and len(data) > max_bytes:
        sizes = f"it would take {len(data) // 1024} KiB, and the limit is {max_bytes // 1024} KiB"
        raise InputError(printable(f"cannot write {path}: {sizes}; shorten its provenance"))
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden draft, which takes the place of `path` once the block has ended well, unless it is empty.

    After a kill or a power cut, `path` holds either all of its old content or all of the new.
    """
    try:
        target = Path(os.path.realpath(path))
        if path.exists() and not (path.is_file() and path.stat().st_mode & 0o222):
            cause = "read-only" if path.is_file() else "not a regular file"
            raise InputError(printable(f"cannot write {path}: it is {cause}; give another name"))
        clear_drafts(target.parent)
        descriptor, draft = _locked_draft(target.parent, path.suffix)
        try:
            yield draft
            if draft.stat().st_size:
                draft.chmod(target.stat().st_mode & 0o777 if target.exists() else 0o644)
                sync(draft)
                draft.replace(target)
                _sync_name(target)
        finally:
            os.close(descriptor)
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or "writing failed"
        raise InputError(printable(f"cannot write {path}: {cause}; check the folder and the disk")) from None


def clear_drafts(folder: Path) -> None:
    """Delete the drafts that a kill has left. One that is still being written is locked."""
    for draft in filter(os.path.isfile, folder.glob(f"{DRAFT_PREFIX}*")):
        with suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's names, would outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_name(path: Path) -> None:
    try:
        sync(path.parent)
    except OSError as error:  # the file is in place, so raising would wrongly say that the old one stays
        words = f"{path} is written, but a power cut may undo that: {error.strerror}; check the disk"
        logging.getLogger(__name__).warning(printable(words))


def _locked_draft(folder: Path, suffix: str) -> tuple[int, Path]:
    while True:
        descriptor, name = tempfile.mkstemp(suffix, DRAFT_PREFIX, folder)
        with suppress(OSError):  # a file system without locks keeps its leftovers
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if Path(name).exists():  # until it was locked, another writer in the folder could take it for a leftover
            return descriptor, Path(name)
        os.close(descriptor)


def _read(path: Path, language: str, parse: Callable[[str], T], max_bytes: int) -> T:
    try:
        return parse(read_bytes(path, max_bytes).decode("utf-8-sig"))
    except UnicodeDecodeError:
        cause = "not UTF-8 text; save it as UTF-8"
    except RecursionError:
        cause = "nested too deeply"
    except OverflowError:
        cause = "holds too many values; is it the right file?"
    except ValueError as error:
        cause = f"not valid {language}, or cut short: {str(error)[:200]}"
    raise InputError(printable(f"{path}: {cause}"))


def _parse_toml(text: str) -> dict[str, Any]:
    if _DEEP_KEY.search(text):
        raise RecursionError
    return tomllib.loads(text)


def _parse_json(text: str) -> object:
    if text.count("{") + text.count("[") > MAX_JSON_TABLES or text.count(",") > MAX_JSON_VALUES:
        raise OverflowError
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(pairs) > MAX_JSON_KEYS:
        raise OverflowError
    table: dict[str, object] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key '{key}' appears twice")
        table[key] = value
    return table
