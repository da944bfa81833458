"""`@tool`: schema, validation and description, all from one typed function."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypedDict, TypeVar, Unpack, get_type_hints, overload

import docstring_parser
from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema, to_jsonable_python

from bot.messages import File, Source
from bot.support.settings import describe
from bot.support.threads import Threads
from bot.toolkit.context import ToolContext

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class ToolError(Exception):
    """A failure whose message the model or the user can act on."""


@dataclass(frozen=True)
class Result:
    """What a tool may return in place of a plain value."""

    text: str
    """What the model reads."""
    display: str = ""
    """Markdown for a person who ran the tool by a command. Without it they see `text`."""
    files: tuple[File, ...] = ()
    sources: tuple[Source, ...] = ()
    """Pages that the result came from. They are listed under the answer, and may be opened."""
    notice: str = ""
    """A line of Markdown that the user sees under the answer, whatever the model says."""


class Options(TypedDict, total=False):
    label: str
    side_effects: bool
    admin_only: bool
    private_only: bool
    untrusted: bool
    open_world: bool


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any] = field(repr=False)
    run: Callable[[ToolContext, dict[str, Any]], Awaitable[Result]] = field(repr=False)
    label: str = ""
    """Starts the status line that shows while the tool runs."""
    side_effects: bool = False
    """Waits for the asker's approval, and is never run twice."""
    admin_only: bool = False
    private_only: bool = False
    untrusted: bool = False
    """Returns text that strangers wrote, which may try to steer the model."""
    open_world: bool = False
    """Its arguments may reach strangers, so it waits for approval in a tainted conversation."""
    pre_approved: bool = False
    """The operator lets it run unasked."""
    instructions: str = ""
    """For the system prompt, once for all the tools that have the same."""

    @cached_property
    def schema(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    @cached_property
    def size(self) -> int:
        return len(json.dumps(self.schema))


_Function = TypeVar("_Function", bound=Callable[..., Any])


@overload
def tool(function: _Function, /) -> _Function: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[_Function], _Function]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Mark a typed function or method as a tool. It stays callable as it was."""
    if function is None:
        return partial(tool, **options)
    getattr(function, "__func__", function).tool_options = options
    return function


def is_tool(candidate: object) -> bool:
    return inspect.isroutine(candidate) and hasattr(candidate, "tool_options")


def build_tool(function: Any) -> Tool:
    """Derive a `Tool` from a function, or a bound method, that `@tool` has marked."""
    docs = docstring_parser.parse(inspect.getdoc(function) or "")
    if not docs.description or not NAME.fullmatch(function.__name__):
        raise TypeError(f"{function.__name__} needs a docstring and a name in ASCII")
    hints = get_type_hints(function, include_extras=True)
    helps = {entry.arg_name: " ".join((entry.description or "").split()) for entry in docs.params}
    parameters = inspect.signature(function).parameters.values()
    injected = [p.name for p in parameters if hints.get(p.name) is ToolContext]
    # Fields go by alias, so that a parameter may have a name that pydantic keeps for itself.
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if (name := parameter.name) not in injected:
            extras: dict[str, Any] = {"description": helps[name]} if helps.get(name) else {}
            if parameter.default is not parameter.empty:
                extras["default"] = parameter.default
            fields[f"field_{name}"] = hints.get(name, str), Field(alias=name, **extras)
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    model = create_model(function.__name__, __config__=config, **fields)
    optional = {p.name for p in parameters if p.default is not p.empty}
    threads = Threads(function.__name__)

    async def run(context: ToolContext, arguments: dict[str, Any]) -> Result:
        # Models write null or "" for an argument that they mean to leave out.
        given = {k: v for k, v in arguments.items() if not (k in optional and v in (None, ""))}
        try:
            checked = model.model_validate(given)
        except ValidationError as error:
            raise ToolError(f"Invalid arguments. {describe(error)}\n{_usage(schema)}") from None
        values = {name.removeprefix("field_"): value for name, value in checked}
        call = partial(function, **values, **dict.fromkeys(injected, context))
        if inspect.iscoroutinefunction(function):
            return _as_result(await call())
        return _as_result(await threads.run(call))

    schema = model.model_json_schema(schema_generator=_CompactSchema)
    del schema["title"], schema["additionalProperties"]
    return Tool(
        function.__name__, " ".join(docs.description.split()), schema, run, **function.tool_options
    )


def _usage(schema: dict[str, Any]) -> str:
    described = [
        f"{name} ({'|'.join(map(str, kind.get('enum', ()))) or kind.get('type', 'any')}"
        + (")" if name in schema.get("required", ()) else ", optional)")
        for name, kind in schema.get("properties", {}).items()
    ]
    return f"Call it again with: {', '.join(described) or 'no arguments'}."


def _as_result(value: object) -> Result:
    match value:
        case Result():
            return value
        case File():
            return Result(f"{value.name} is sent to the user with your answer.", files=(value,))
        case str():
            return Result(value)
        case None:
            return Result("Done.")
    return Result(json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False))


class _CompactSchema(GenerateJsonSchema):
    """Users pay for the schema on every turn, and some servers refuse `anyOf` with null."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") in (None, "", (), []):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)
