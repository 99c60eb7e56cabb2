"""Lets the scenarios call the Python SDK: one JSON request a line in, one JSON reply a line out."""

import dataclasses
import enum
import inspect
import json
import sys
import threading
from collections.abc import Iterator

import openai_codex as sdk
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

HANDLES = (sdk.Codex, sdk.Thread, sdk.TurnHandle, Iterator)
objects: dict[object, object] = {"sdk": sdk, "bridge": sys.modules[__name__]}
output_lock = threading.Lock()


def surface() -> dict[str, list[str]]:
    """Each exported name and each public member, with its parameters or fields."""
    names: dict[str, list[str]] = {}
    for name in sdk.__all__:
        value = getattr(sdk, name)
        names[name] = []
        if not inspect.isclass(value) or issubclass(value, Exception):
            continue
        if issubclass(value, enum.Enum):
            names[name] = list(value.__members__)
            continue
        if dataclasses.is_dataclass(value):
            names[name] = [f.name for f in dataclasses.fields(value) if f.name[0] != "_"]
        for member, body in vars(value).items():
            if member[0] != "_" and isinstance(body, property):
                names[f"{name}.{member}"] = []
            elif member[0] != "_" and inspect.isfunction(body):
                names[f"{name}.{member}"] = list(inspect.signature(body).parameters)[1:]
    return names


def decode(value: dict) -> object:
    if "$class" in value:
        return getattr(sdk, value["$class"])(*value["args"], **value["kwargs"])
    return value


def encode(value: object) -> object:
    if isinstance(value, HANDLES):
        objects[id(value)] = value
        return {"handle": id(value), "id": getattr(value, "id", None)}
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, enum.Enum):
        return value.value
    return {to_camel(f.name): getattr(value, f.name) for f in dataclasses.fields(value)}


def answer(request: dict) -> None:
    try:
        member = getattr(objects[request["handle"]], request["member"])
        value = member(*request["args"], **request["kwargs"]) if callable(member) else member
        reply = json.dumps({"id": request["id"], "value": value}, default=encode)
    except Exception as error:
        reply = json.dumps({"id": request["id"], "name": type(error).__name__, "error": str(error)})
    with output_lock:
        print(reply, flush=True)


# A thread for each call, so that a scenario can interrupt a turn that it is waiting for.
for line in sys.stdin.buffer:
    threading.Thread(target=answer, args=[json.loads(line, object_hook=decode)], daemon=True).start()
