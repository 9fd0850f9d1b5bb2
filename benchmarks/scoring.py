"""Comparing a call with the Berkeley Function Calling Leaderboard's answers, as leniently as its own checker."""

import json
import os
import sys
from pathlib import Path

_IGNORED_IN_TEXT = str.maketrans({"'": '"', **dict.fromkeys(" ,./-_*^")})


def corpus_rows(name):
    folder = os.environ.get("TOOL_ARG_COERCE_CORPUS") or sys.exit("Set TOOL_ARG_COERCE_CORPUS to the corpus folder.")
    with open(Path(folder) / name, encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_accepted(args, truth):
    """`truth` lists the accepted values of each key; "" or None among them means that it may be left out."""
    if not isinstance(args, dict) or not args.keys() <= truth.keys():
        return False
    return all(
        any(_is_match(args[key], answer) for answer in answers) if key in args else "" in answers or None in answers
        for key, answers in truth.items()
    )


def _is_match(value, answer):
    match answer:
        case dict():
            return is_accepted(value, {key: each if isinstance(each, list) else [each] for key, each in answer.items()})
        case list():
            return isinstance(value, list | tuple) and len(value) == len(answer) and all(map(_is_match, value, answer))
        case str():
            return isinstance(value, str) and _fold(value) == _fold(answer)
    return value == answer and isinstance(value, bool) == isinstance(answer, bool)


def _fold(text):
    return text.translate(_IGNORED_IN_TEXT).lower()
