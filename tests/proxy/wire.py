"""Messages and schemas that the proxy's tests share."""

import json

from tests.support import array, obj

ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}
SEARCH = obj(["limit"], limit="integer", query="string", ratio="number", tags=array("string"), force="boolean")
LIST_CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


def line(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(arguments, name="search", id=1, **params):
    return request(id, "tools/call", name=name, arguments=arguments, **params)


def raw_call(arguments, name="search", id=1):
    """A call whose arguments are spelled by the test."""
    return line(call("@", name, id)).replace(b'"@"', arguments)


def cancel(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


def page(schemas, **more):
    return {"tools": [{"name": name, "inputSchema": schema} for name, schema in schemas.items()], **more}


def text_of(response):
    return response["result"]["content"][0]["text"]
