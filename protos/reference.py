"""Writes docs/reference/api.md from the public contracts and their comments."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from google.protobuf import descriptor_pb2 as pb

from repasse.v1.roles_pb2 import Role, least_role

PROTOS = Path(__file__).resolve().parent
PACKAGE = ".repasse.v1."
FILES = (
    *("router", "turn", "routing", "flags", "replay", "campaigns", "events", "usage"),
    *("crm", "sales", "config", "roles", "workspace"),
)
INTRODUCTION = """\
# API reference

<!-- `make protos` writes this page from the comments in protos/repasse/v1. Edit those. -->

The package is `repasse.v1`. [backends.md](../guides/backends.md) covers keys, errors, retries and paging, and
[roles.md](../guides/roles.md) covers roles.
"""
# A comment's place is a path of field numbers in `FileDescriptorProto`, each followed by an index.
SYNTAX, MESSAGES, ENUMS, SERVICES, MEMBERS = 12, 4, 5, 6, 2


def compile_contracts() -> list[pb.FileDescriptorProto]:
    names = [f"repasse/v1/{name}.proto" for name in FILES]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "descriptors"
        options = [f"--proto_path={PROTOS}", "--include_source_info", f"--descriptor_set_out={output}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *names], check=True)
        files = pb.FileDescriptorSet.FromString(output.read_bytes()).file
    return sorted(files, key=lambda file: names.index(file.name))


def link(type_name: str) -> str:
    name = type_name.rpartition(".")[2]
    return f"[{name}](#{name.lower()})" if type_name.startswith(PACKAGE) else name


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


def role_of(rpc: pb.MethodDescriptorProto) -> str:
    return str(Role.Name(rpc.options.Extensions[least_role])).removeprefix("ROLE_").lower()


def comments_in(file: pb.FileDescriptorProto) -> Callable[..., str]:
    comments = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}
    return lambda *path: " ".join(line.strip() for line in comments[path].splitlines() if "buf:lint" not in line)


def describe(file: pb.FileDescriptorProto) -> Iterator[str]:
    comment = comments_in(file)

    def section(name: str, path: tuple[int, int], heads: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
        cells = [(*row, comment(*path, MEMBERS, index).replace("|", "\\|")) for index, row in enumerate(rows)]
        lines = [(*heads, "Description"), ("---",) * (len(heads) + 1), *cells] if rows else []
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"### {name}\n\n{comment(*path)}\n\n{table}".rstrip() + "\n"

    yield f"## {Path(file.name).name}\n\n{comment(SYNTAX)}\n"
    for index, service in enumerate(file.service):
        methods = [
            (
                f"`{rpc.name}`",
                link(rpc.input_type),
                "stream of " * rpc.server_streaming + link(rpc.output_type),
                role_of(rpc),
            )
            for rpc in service.method
        ]
        yield section(service.name, (SERVICES, index), ("RPC", "Request", "Response", "Least role"), methods)
    for index, message in enumerate(file.message_type):
        fields = [(f"`{field.name}`", type_of(field, message)) for field in message.field]
        yield section(message.name, (MESSAGES, index), ("Field", "Type"), fields)
    for index, enum in enumerate(file.enum_type):
        yield section(enum.name, (ENUMS, index), ("Value",), [(f"`{value.name}`",) for value in enum.value])


def main() -> None:
    files = compile_contracts()
    contents = "".join(f"- {link(PACKAGE + service.name)}\n" for file in files for service in file.service)
    sections = [INTRODUCTION, contents, *(section for file in files for section in describe(file))]
    (PROTOS.parent / "docs/reference/api.md").write_text("\n".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()
