"""A file or standard input as text, however it was saved."""

import codecs
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any

from .console import CommandError, Console

_CHUNK = 1 << 16
# Decoded text cannot otherwise hold a lone surrogate. U+FFFD would pass for a letter of a value.
UNDECODABLE = "\udcff"
_ERRORS = "tool_arg_coerce.mark"
codecs.register_error(_ERRORS, lambda error: (UNDECODABLE, error.end))

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_ENCODING_BY_ZEROS = {".000": "utf-32-le", "000.": "utf-32-be", ".0.0": "utf-16-le", "0.0.": "utf-16-be"}


def source_name(path: str) -> str:
    return "standard input" if path == "-" else path


def read_text(path: str, console: Console) -> Iterator[str]:
    """Pieces of the text as they arrive, with every line ending in `\\n`."""
    file: Any
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        size = os.path.getsize(path) if path != "-" and file.seekable() else 0
        head = file.read(4)
        chunks: Iterator[bytes] = chain([head], iter(lambda: file.read1(_CHUNK), b""))
        if head.startswith(b"\x1f\x8b"):
            chunks = _unzipped(chunks, source_name(path), console)
        lines = 0
        try:
            for text in _decoded(chunks):
                yield text
                lines += text.count("\n")
                console.progress(source_name(path), lines, min(1, file.tell() / size) if size else None)
        finally:
            console.clear()


def check_paths(paths: list[str]) -> None:
    """Fail before the work, and not after a long first file."""
    if paths.count("-") > 1:
        raise CommandError("standard input (-) can be read only once")
    for path in paths:
        if path != "-":
            os.stat(path)


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    head = b""
    while len(head) < 4 and (chunk := next(chunks, None)) is not None:
        head += chunk
    zeros = "".join("." if byte else "0" for byte in head[:4])
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), _ENCODING_BY_ZEROS.get(zeros, "utf-8"))
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(_ERRORS), translate=True)
    for chunk in chain([head], chunks):
        yield decoder.decode(chunk)
    yield decoder.decode(b"", final=True)


def _unzipped(chunks: Iterator[bytes], name: str, console: Console) -> Iterator[bytes]:
    """Rotated logs are often gzipped. What comes before any damage is kept."""
    member = zlib.decompressobj(wbits=31)
    try:
        for chunk in chunks:
            while chunk:
                if member.eof:
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(chunk, _CHUNK)
                chunk = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
    except zlib.error:
        console.warn(f"{name}: the compressed data is damaged; the rest of the file is lost")
    else:
        if not member.eof:
            console.warn(f"{name}: the compressed data is cut short")
