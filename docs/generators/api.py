"""api.md, from the public contracts."""

from collections.abc import Iterator
from pathlib import Path

from google.protobuf import descriptor_pb2 as pb

from repasse.v1.workspace_pb2 import DESCRIPTOR as WORKSPACE

from .contracts import ENUMS, MEMBERS, MESSAGES, SERVICES, SYNTAX, comments_in, compile_contracts, role_of
from .markdown import blocks, notice, table

PACKAGE = ".repasse.v1."
INTRODUCTION = """\
The package is `repasse.v1`. [backends.md](../guides/backends.md) covers keys, errors, retries and paging, and
[roles.md](../guides/roles.md) covers roles."""
ELSEWHERE = """\
[The workspace file](workspace-file.md) describes its messages. The API spells their choices in full, as below,
and takes their JSON as text."""


def link(type_name: str) -> str:
    name = type_name.rpartition(".")[2]
    page = "workspace-file.md" if name in WORKSPACE.message_types_by_name else ""
    return f"[{name}]({page}#{name.lower()})" if type_name.startswith(PACKAGE) else name


def type_of(field: pb.FieldDescriptorProto, message: pb.DescriptorProto) -> str:
    for entry in message.nested_type:
        if field.type_name.endswith(f".{message.name}.{entry.name}") and entry.options.map_entry:
            return f"map of {type_of(entry.field[0], entry)} to {type_of(entry.field[1], entry)}"
    name = link(field.type_name) or field.Type.Name(field.type).removeprefix("TYPE_").lower()
    if field.label == field.LABEL_REPEATED:
        return f"repeated {name}"
    if field.proto3_optional:
        return f"optional {name}"
    return f"{name}, in oneof `{message.oneof_decl[field.oneof_index].name}`" if field.HasField("oneof_index") else name


def describe(file: pb.FileDescriptorProto) -> Iterator[str]:
    comment = comments_in(file)

    def section(name: str, path: tuple[int, int], heads: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
        described = [(*row, comment(*path, MEMBERS, index)) for index, row in enumerate(rows)]
        return blocks(f"### {name}", comment(*path), table((*heads, "Description"), described))

    yield blocks(f"## {Path(file.name).name}", comment(SYNTAX))
    for index, service in enumerate(file.service):
        methods: list[tuple[str, ...]] = [
            (
                f"`{rpc.name}`",
                link(rpc.input_type),
                "stream of " * rpc.server_streaming + link(rpc.output_type),
                role_of(rpc),
            )
            for rpc in service.method
        ]
        yield section(service.name, (SERVICES, index), ("RPC", "Request", "Response", "Least role"), methods)
    if file.name == WORKSPACE.name:
        yield ELSEWHERE
    else:
        for index, message in enumerate(file.message_type):
            fields: list[tuple[str, ...]] = [(f"`{field.name}`", type_of(field, message)) for field in message.field]
            yield section(message.name, (MESSAGES, index), ("Field", "Type"), fields)
    for index, enum in enumerate(file.enum_type):
        yield section(enum.name, (ENUMS, index), ("Value",), [(f"`{value.name}`",) for value in enum.value])


def page() -> str:
    files = compile_contracts()
    contents = "\n".join(f"- {link(PACKAGE + service.name)}" for file in files for service in file.service)
    sections = (section for file in files for section in describe(file))
    return blocks("# API reference", notice("the comments in protos/repasse/v1"), INTRODUCTION, contents, *sections)
