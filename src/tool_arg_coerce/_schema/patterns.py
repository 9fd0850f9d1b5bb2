r"""ECMA-262 patterns, run on Rust's linear engine wherever it can express them, and otherwise on Python's `re`.

Unlike in Python, `\d` and `\w` are ASCII, and `$` does not match before a final newline. Only Rust's engine has
`\p{...}`, so a pattern that has it and also needs `re` is a SchemaError.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import pydantic_core
from pydantic_core import SchemaValidator, core_schema

Search = Callable[[str], object]

_SPACE = r"\t\n\x0b\x0c\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_NOT_SPACE = (
    r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff"
    r"\u3001-\ufefe\uff00-\U0010ffff"
)
_CLASSES = {
    "d": "0-9",
    "D": r"\x00-/:-\U0010ffff",
    "w": "0-9A-Za-z_",
    "W": r"\x00-/:-@\[-\^`\{-\U0010ffff",
    "s": _SPACE,
    "S": _NOT_SPACE,
}
_POSIX = {
    "alpha": "A-Za-z",
    "alnum": "0-9A-Za-z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "word": r"\w",
    "space": r"\s",
    "blank": r" \t",
    "xdigit": "0-9A-Fa-f",
    "print": " -~",
    "graph": "!-~",
    "punct": r"!-/:-@\[-`{-~",
    "ascii": r"\x00-\x7f",
    "cntrl": r"\x00-\x1f\x7f",
}
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "0": "\0", "b": "\b"}
_ESCAPE = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\u\{[0-9a-fA-F]+\}"
    r"|\\x[0-9a-fA-F]{2}|\\c[A-Za-z]|\\[pP](?:\{[^}]*\}|[A-Z])|\\k<\w+>|\\."
)
# Left uncompiled, since most programs import this and never meet a pattern.
_TOKEN = rf"(?s){_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|P?<\w+>|[a-z]*[:)])|\{{[0-9]+(?:,[0-9]*)?\}}|."
_CLASS_TOKEN = rf"(?s){_ESCAPE}|."
_SURROGATE = "[\ud800-\udfff]"


class Pattern(NamedTuple):
    source: str
    search: Search
    rust: str | None  # The translation, if one Rust pattern says it all.


@lru_cache(maxsize=512)
def compile_pattern(source: str) -> Pattern:
    """Raises ValueError for a pattern that neither engine can read."""
    # POSIX classes such as `[[:alpha:]]` are not ECMA-262, but pydantic takes them, and they have no other use.
    plain = re.sub(r"\[:(\w+):\](?=.*\])", lambda name: _POSIX.get(name[1], name[0]), source)
    tokens = re.findall(_TOKEN, plain)
    try:
        with suppress(pydantic_core.SchemaError):
            return Pattern(source, *_compile_linear(tokens))
        return Pattern(source, re.compile(_translate(tokens, rust=False), re.ASCII).search, None)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _compile_linear(tokens: list[str]) -> tuple[Search, str | None]:
    """`^(?=A)(?!B)C`, the usual use of lookahead, runs as three anchored patterns."""
    checks = []
    while tokens[:1] == ["^"] and tokens[1:2] in (["(?="], ["(?!"]) and (end := _lookahead_end(tokens)):
        checks.append((_rust_search(_translate(["^", "(?:", *tokens[2 : end + 1]], rust=True)), tokens[1] == "(?="))
        tokens = ["^", *tokens[end + 1 :]]
    rust = _translate(tokens, rust=True)
    search = _rust_search(rust)
    if not checks:
        return search, rust
    checks.append((search, True))
    return (lambda text: all(check(text) == wanted for check, wanted in checks)), None


def _lookahead_end(tokens: list[str]) -> int | None:
    """Where the group after `^` closes, unless it is quantified or an alternative escapes it."""
    depth, end = 0, None
    for index, token in enumerate(tokens):
        depth += (token.startswith("(") and not token.endswith(")")) - (token == ")")
        if depth == 0 and token == "|":
            return None
        if depth == 0 and token == ")" and end is None:
            end = index
    return None if end is None or "".join(tokens[end + 1 : end + 2]).startswith(("*", "+", "?", "{")) else end


def _rust_search(pattern: str) -> Search:
    matches = SchemaValidator(core_schema.str_schema(pattern=pattern, strict=True)).isinstance_python
    # Rust's strings cannot hold a lone surrogate, so another unassigned character stands in for it.
    return lambda text: matches(text if text.isascii() else re.sub(_SURROGATE, "\U0010fffd", text))


def _translate(tokens: list[str], *, rust: bool) -> str:
    flags = "".join(token for token in tokens if re.fullmatch(r"\(\?[a-z]+\)", token))
    kept = "." * ("s" in flags) + "$" * ("m" in flags)
    return "".join(token if token in kept else _translate_token(token, rust) for token in tokens)


def _translate_token(token: str, rust: bool) -> str:
    if token in ("$", r"\Z", r"\z"):
        return r"\z" if rust else r"\Z"
    if token in (r"\b", r"\B"):
        return f"(?-u:{token})" if rust else token
    if token == ".":
        return r"[^\n\r\u2028\u2029]"
    if token in ("{", "}", "]"):
        return "\\" + token
    if token.startswith("[") and len(token) > 1:
        return _translate_class(token[1:-1], rust)
    if token.startswith("(?<") and token.endswith(">"):
        return "(?P" + token[2:]
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith("\\") and len(token) > 1 and token[1] not in "A123456789":
        return f"[{_CLASSES[token[1]]}]" if token[1] in _CLASSES else _translate_atom(token)
    return token if token.isascii() or len(token) > 1 else _literal(token)


def _translate_class(body: str, rust: bool) -> str:
    negated = body.startswith("^")
    tokens = re.findall(_CLASS_TOKEN, body[negated:])
    if not tokens:
        return r"[\x00-\U0010ffff]" if negated else r"[^\x00-\U0010ffff]"
    parts = []
    index = 0
    while index < len(tokens):
        span = tokens[index : index + 3]
        if len(span) == 3 and span[1] == "-" and not (_is_set(span[0]) or _is_set(span[2])):
            parts.append(f"{_translate_atom(span[0])}-{_translate_atom(span[2])}")
            index += 3
        else:
            parts.append(_translate_atom(span[0]))
            index += 1
    return f"[{'^' * negated}{''.join(parts)}]"


def _is_set(token: str) -> bool:
    return len(token) > 1 and token[1] in "dDwWsSpP"


def _translate_atom(token: str) -> str:
    """One character, or a set of them as it is written inside a class."""
    if len(token) == 1:
        return _literal(token)
    letter, rest = token[1], token[2:]
    if letter in _CLASSES:
        return _CLASSES[letter]
    if not rest:
        return _literal(_CONTROLS.get(letter, letter))
    if letter in "pPk":
        return token
    if letter == "c":
        return _literal(chr(ord(rest) % 32))
    units = "".join(chr(int(digits.strip("{}"), 16)) for digits in rest.split("\\u"))
    return _literal(units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))


def _literal(char: str) -> str:
    return char if char.isascii() and char.isalnum() else f"\\U{ord(char):08x}"
