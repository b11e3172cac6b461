"""Checks parsed documents against their models, and words the errors for people."""

import difflib
import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from stochd.errors import InputError, printable

MAX_DEPTH = 12
MAX_ERRORS_SHOWN = 3


class Model(BaseModel):
    """A part of a document: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


M = TypeVar("M", bound=Model)


def validate(model: type[M], document: object, source: str) -> M:
    """Build `model` from parsed JSON or TOML. Keys and fixed words may be in any letter case."""
    try:
        folded = _fold_case(document, [model], MAX_DEPTH)
        # Strict JSON mode takes arrays as tuples and 1 as 1.0, but not "1" or true as a number.
        return model.model_validate_json(json.dumps(folded, default=str), strict=True)
    except ValidationError as error:
        # A misspelt key also leaves its field missing; the misspelling is the news.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        cause = "; ".join(_describe(model, detail) for detail in details[:MAX_ERRORS_SHOWN])
    except ValueError as error:
        cause = str(error)
    raise InputError(printable(f"{source}: {cause}"))


def suggestion(word: str, known: Sequence[str]) -> str:
    """The nearest of `known`, or all of them when none is near."""
    nearest = difflib.get_close_matches(word[:80], known, n=1, cutoff=0.5)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(known)}"


def _fold_case(value: object, annotations: list[Any], depth_left: int) -> object:
    """Lowers the keys and the fixed words that the annotations know. Free text stays as it is."""
    if depth_left < 0:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        models, folded = [model for annotation in annotations for model in _models(annotation)], {}
        for key, item in value.items():
            name = key.lower() if models else key
            if name in folded:
                raise ValueError(f"the key '{key[:80]}' appears twice, in different letter case")
            inner = [model.model_fields[name].annotation for model in models if name in model.model_fields]
            folded[name] = _fold_case(item, inner, depth_left - 1)
        return folded
    if isinstance(value, list | tuple):
        return [_fold_case(item, annotations, depth_left - 1) for item in value]
    if isinstance(value, str) and any(value.lower() in _fixed_words(annotation) for annotation in annotations):
        return value.lower()
    return value


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _models(annotation: Any) -> list[type[Model]]:
    classes = [part for part in _parts(annotation) if isinstance(part, type) and not get_args(part)]
    return [part for part in classes if issubclass(part, Model)]


def _fixed_words(annotation: Any) -> list[object]:
    return [word for part in _parts(annotation) if get_origin(part) is Literal for word in get_args(part)]


def _describe(model: type[Model], detail: ErrorDetails) -> str:
    models, path = [model], ""
    for step in detail["loc"][:-1]:
        fields = [each.model_fields[step] for each in models if step in each.model_fields]
        if fields:
            models = [inner for field in fields for inner in _models(field.annotation)]
        if fields or isinstance(step, int):  # anything else is the tag of a union
            path += _path_step(step)
    last = detail["loc"][-1] if detail["loc"] else ""
    path = (path + _path_step(last)).strip(".")
    if detail["type"] == "extra_forbidden":
        known = sorted({key for each in models for key in each.model_fields})
        return f"{path}: unknown key; {suggestion(str(last), known)}"
    cause = "missing" if detail["type"] == "missing" else detail["msg"].removeprefix("Value error, ")
    cause = cause[:1].lower() + cause[1:300]
    if last == "version" and detail["type"] == "literal_error" and isinstance(detail["input"], int):
        cause = f"this stochd reads version {detail['ctx']['expected']}; upgrade stochd"
    if detail["type"] == "string_pattern_mismatch":
        cause = "holds a character that is not allowed here; keep to letters, digits and plain punctuation"
    if isinstance(detail["input"], str | int | float):
        cause += f" (found {repr(detail['input'])[:40]})"
    return f"{path}: {cause}" if path else cause


def _path_step(step: str | int) -> str:
    return f"[{step}]" if isinstance(step, int) else f".{step[:80]}"
