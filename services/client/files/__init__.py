"""Reads and writes workspace files, in YAML or JSON."""

from .durations import format_duration, parse_duration
from .loader import LoadedFile, load_file, load_text
from .writer import dump_file

__all__ = ["LoadedFile", "dump_file", "format_duration", "load_file", "load_text", "parse_duration"]
