"""A file or standard input as text, however it was saved."""

import codecs
import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from .console import CommandError, Console

# Stands for bytes that cannot be decoded, so that their record is skipped. U+FFFD would pass for part of a value.
UNDECODABLE = "\udcff"
_MARK_ERRORS = "tool_arg_coerce.mark"
codecs.register_error(_MARK_ERRORS, lambda error: (UNDECODABLE, error.end))

GZIP_MAGIC = b"\x1f\x8b"


def source_name(path: str) -> str:
    return "standard input" if path == "-" else path


def read_text(path: str, console: Console) -> Iterator[str]:
    """The text a line at a time, and a long line in pieces. Of a damaged gzip file, the lines before the damage."""
    name, lines = source_name(path), 0
    file: Any
    with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
        size = 0 if path == "-" else os.path.getsize(path)
        try:
            data = gzip.GzipFile(fileobj=file, mode="rb") if file.peek(2).startswith(GZIP_MAGIC) else file
            # A block of NULs, which a crash can leave, says nothing of the encoding.
            encoding = json.detect_encoding(data.peek(4)[:4].removeprefix(bytes(4)))
            text = io.TextIOWrapper(data, encoding, _MARK_ERRORS)
            while piece := text.readline(io.DEFAULT_BUFFER_SIZE):
                yield piece
                lines += piece.endswith("\n")
                if console.is_progress_due():
                    console.progress(name, lines, min(1, file.tell() / size) if size else None)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            console.warn(f"{name}: the compressed data is damaged or cut short; the rest of the file is lost")
        finally:
            console.clear()


def check_paths(paths: list[str]) -> None:
    """Raises for a missing file now, rather than after a long first file has been read."""
    if paths.count("-") > 1:
        raise CommandError("standard input (-) can be read only once")
    for path in paths:
        if path != "-":
            os.stat(path)
