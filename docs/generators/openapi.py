"""Writes the HTTP API's openapi.json from the public contracts and their comments."""

import json
import tomllib
from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2 as pb

from .contracts import ENUMS, MEMBERS, MESSAGES, SERVICES, comments_in, compile_contracts, role_of
from .markdown import ROOT

Json = dict[str, Any]

INTRODUCTION = (
    "Repasse's unary RPCs, by the Connect protocol. Descriptions name fields as the contract does, as in `request_id`. "
    "A request may spell them that way too."
)
TEXT, BYTES = {"type": "string"}, {"type": "string", "format": "binary"}
# As protobuf writes them in JSON.
TYPES: dict[str, Json] = {
    "TYPE_BOOL": {"type": "boolean"},
    "TYPE_BYTES": {"type": "string", "format": "byte"},
    "TYPE_DOUBLE": {"type": "number", "format": "double"},
    "TYPE_FLOAT": {"type": "number", "format": "float"},
    "TYPE_INT32": {"type": "integer", "format": "int32"},
    "TYPE_INT64": {"type": "string", "format": "int64"},
    "TYPE_STRING": TEXT,
    ".google.protobuf.Duration": {"type": "string", "pattern": r"^-?\d+(\.\d+)?s$", "examples": ["30s"]},
    ".google.protobuf.FieldMask": TEXT,
    ".google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
}
DETAIL = {"type": TEXT, "value": TEXT, "debug": {"type": "object"}}
ERROR = {
    "type": "object",
    "required": ["code", "message", "reason"],
    "properties": {
        "code": {**TEXT, "description": "The status code's name, such as `not_found`."},
        "message": {**TEXT, "description": "For people. It may change."},
        "reason": {**TEXT, "description": "For programs, such as `CONTACT_NOT_FOUND`."},
        "details": {"type": "array", "items": {"type": "object", "properties": DETAIL}},
    },
}


def reference(type_name: str) -> Json:
    return {"$ref": f"#/components/schemas/{type_name.rpartition('.')[2]}"}


def as_json(type_name: str) -> Json:
    return {"application/json": {"schema": reference(type_name)}}


def schema_of(field: pb.FieldDescriptorProto, message: pb.DescriptorProto) -> Json:
    for entry in message.nested_type:
        if field.type_name.endswith(f".{message.name}.{entry.name}") and entry.options.map_entry:
            return {"type": "object", "additionalProperties": schema_of(entry.field[1], entry)}
    is_own = field.type_name.startswith(".repasse.")
    one = reference(field.type_name) if is_own else TYPES[field.type_name or field.Type.Name(field.type)]
    return {"type": "array", "items": one} if field.label == field.LABEL_REPEATED else one


def schemas_in(file: pb.FileDescriptorProto) -> Iterator[tuple[str, Json]]:
    comment = comments_in(file)
    for index, message in enumerate(file.message_type):
        fields = {
            field.json_name: {**schema_of(field, message), "description": comment(MESSAGES, index, MEMBERS, place)}
            for place, field in enumerate(message.field)
        }
        yield message.name, {"type": "object", "description": comment(MESSAGES, index), "properties": fields}
    for index, enum in enumerate(file.enum_type):
        yield enum.name, {**TEXT, "description": comment(ENUMS, index), "enum": [value.name for value in enum.value]}


def operation(name: str, tag: str, description: str, takes: Json | None, gives: Json) -> Json:
    responses = {"200": {"description": "Done.", "content": gives}, "default": {"$ref": "#/components/responses/Error"}}
    body = {"requestBody": {"required": True, "content": takes}} if takes else {}
    return {"operationId": name, "tags": [tag], "description": description, **body, "responses": responses}


def paths_in(file: pb.FileDescriptorProto) -> Iterator[tuple[str, Json]]:
    comment = comments_in(file)
    for index, service in enumerate(file.service):
        for place, rpc in enumerate(service.method):
            if not (rpc.client_streaming or rpc.server_streaming):
                about = f"{comment(SERVICES, index, MEMBERS, place)} Least role: {role_of(rpc)}."
                post = operation(rpc.name, service.name, about, as_json(rpc.input_type), as_json(rpc.output_type))
                yield f"/{file.package}.{service.name}/{rpc.name}", {"post": post}


def paths_of_files() -> Json:
    def parameter(name: str, place: str) -> Json:
        return {"name": name, "in": place, "required": place == "path", "schema": TEXT}

    workspace, content = parameter("workspace", "path"), {"application/octet-stream": {"schema": BYTES}}
    upload = operation("UploadFile", "Files", "`UploadMedia`, as plain bytes.", content, as_json("UploadMediaResponse"))
    download = operation("DownloadFile", "Files", "`GetMedia`, as plain bytes of the file's own type.", None, content)
    return {
        "/media/{workspace}": {"parameters": [workspace, parameter("file_name", "query")], "post": upload},
        "/media/{workspace}/{media_id}": {"parameters": [workspace, parameter("media_id", "path")], "get": download},
    }


def main() -> None:
    files = compile_contracts()
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Repasse", "version": version, "description": INTRODUCTION},
        "security": [{"key": []}],
        "paths": {path: item for file in files for path, item in paths_in(file)} | paths_of_files(),
        "components": {
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {"description": "A refusal or a failure.", "content": as_json("Error")}},
            "schemas": {name: schema for file in files for name, schema in schemas_in(file)} | {"Error": ERROR},
        },
    }
    (ROOT / "protos/gen/repasse/v1/openapi.json").write_text(json.dumps(document, indent=1) + "\n")
