"""The base class of tools. Its fields are the arguments, and agents read its docstring."""

from abc import abstractmethod
from inspect import cleandoc
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from aim_site.mcp_server.answers import label
from aim_site.mcp_server.caller import EVERY_PROJECT, Caller
from conversations.errors import Refusal

Id = Annotated[int, Field(ge=1)]
Offset = Annotated[
    int, Field(ge=0, le=2**31 - 1, description="From the note that ends a shortened answer.")
]
ProjectName = Annotated[
    str,
    Field(
        max_length=100,
        description=f"A project's name, or {EVERY_PROJECT} for all. Default: the one at hand.",
    ),
]
# Not every model's API takes a schema that allows null.
OptionalId = Id | SkipJsonSchema[None]


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: ClassVar[str]
    read_only: ClassVar[bool] = True
    idempotent: ClassVar[bool] = True

    @abstractmethod
    def run(self, caller: Caller) -> str: ...

    @classmethod
    def description(cls) -> str:
        return " ".join(cleandoc(cls.__doc__ or "").split())

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Return the arguments' JSON schema, without titles and empty defaults."""
        schema = cls.model_json_schema()
        del schema["title"], schema["description"]
        for field in schema["properties"].values():
            del field["title"]
            if not field.get("default"):
                field.pop("default", None)
        return schema

    @classmethod
    def call(cls, caller: Caller, arguments: dict[str, Any]) -> str:
        """Validate the arguments and run the tool."""
        try:
            # Models often send null for an argument that they mean to leave out.
            tool = cls.model_validate({k: v for k, v in arguments.items() if v is not None})
        except ValidationError as error:
            first = error.errors()[0]
            argument = label(str(first["loc"][0]) if first["loc"] else "an argument", 40)
            raise Refusal(
                f"{cls.name} cannot run because of {argument}: {first['msg'].lower()}."
                f" Its arguments are {', '.join(cls.model_fields)}."
            ) from error
        return tool.run(caller)
