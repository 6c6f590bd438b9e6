"""The public contracts, with their comments."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from google.protobuf import descriptor_pb2 as pb

from repasse.v1.roles_pb2 import Role, least_role

from .markdown import ROOT

FILES = (
    *("router", "turn", "routing", "flags", "replay", "campaigns", "events", "usage"),
    *("crm", "sales", "config", "roles", "workspace"),
)
# A comment's place is a path of field numbers in `FileDescriptorProto`, each followed by an index.
SYNTAX, MESSAGES, ENUMS, SERVICES, MEMBERS = 12, 4, 5, 6, 2


@cache
def compile_contracts() -> list[pb.FileDescriptorProto]:
    names = [f"repasse/v1/{name}.proto" for name in FILES]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "descriptors"
        options = [f"--proto_path={ROOT / 'protos'}", "--include_source_info", f"--descriptor_set_out={output}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *names], check=True)
        files = pb.FileDescriptorSet.FromString(output.read_bytes()).file
    return sorted(files, key=lambda file: names.index(file.name))


def role_of(rpc: pb.MethodDescriptorProto) -> str:
    return str(Role.Name(rpc.options.Extensions[least_role])).removeprefix("ROLE_").lower()


def comments_in(file: pb.FileDescriptorProto, *, between_lines: str = " ") -> Callable[..., str]:
    comments = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}
    return lambda *path: between_lines.join(
        line.strip() for line in comments[path].splitlines() if "buf:lint" not in line
    )
