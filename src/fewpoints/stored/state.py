"""An object as a tree of JSON values, which refers by number to arrays and other attachments."""

import dataclasses
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np

from fewpoints.stored.catalogue import FORMAT, class_named, name_of


class LaterFormatError(ValueError):
    pass


class Storable:
    """Pickles as plain state, so that a pickle does not depend on where a class lives."""

    def stored_fields(self) -> dict[str, Any]:
        return _fields(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if name_of(type(self)) is None:  # a user's subclass
            return super().__reduce_ex__(protocol)
        return restore, (FORMAT, *flatten(self))


def restore(version: int, tree: Any, attachments: list[Any]) -> Any:
    check_version(version)
    return build(tree, attachments.__getitem__)


restore.__module__ = "fewpoints.stored"  # the one path that pickles name, so it will not move


def check_version(version: int) -> None:
    if version > FORMAT:
        raise LaterFormatError(
            f"This was stored by a later fewpoints, in format {version}; upgrade to open it."
        )


def flatten(root: object) -> tuple[Any, list[Any]]:
    """The tree, and whatever it could not spell out: arrays, users' rows and their functions."""
    attachments: list[Any] = []

    def spell(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [spell(item) for item in value]
        if type(value) is tuple:
            return {"tuple": spell(list(value))}
        if type(value) is dict:
            return {"dict": [spell([key, item]) for key, item in value.items()]}
        if name := name_of(type(value)):
            fields = value.stored_fields() if isinstance(value, Storable) else _fields(value)
            return {"class": name, "fields": {key: spell(item) for key, item in fields.items()}}
        attachments.append(value)
        return {"attached": len(attachments) - 1}

    return spell(root), attachments


def build(tree: Any, attachment: Callable[[int], Any]) -> Any:
    match tree:
        case list():
            return [build(item, attachment) for item in tree]
        case {"tuple": items}:
            return tuple(build(items, attachment))
        case {"dict": pairs}:
            return dict(build(pairs, attachment))
        case {"attached": number}:
            return attachment(number)
        case {"class": name, "fields": fields}:
            value: Any = object.__new__(class_named(name))
            vars(value).update({key: build(item, attachment) for key, item in fields.items()})
            return value
    return tree


def are_alike(first: object, second: object) -> bool:
    """Whether two objects would be stored as the same."""
    (tree, attachments), (other_tree, others) = flatten(first), flatten(second)
    return tree == other_tree and all(map(np.array_equal, attachments, others))


def _fields(value: Any) -> dict[str, Any]:
    """Without what a dataclass has only cached."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(vars(value))
