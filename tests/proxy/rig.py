"""A session with the test as its client, its server and its clock."""

import json

from tests.proxy.wire import SEARCH, line, page, request
from tool_arg_coerce._proxy.catalog import Catalog
from tool_arg_coerce._proxy.policy import Policy
from tool_arg_coerce._proxy.session import Session


class Rig:
    def __init__(self, strict=(), observe=False, **options):
        self.now = 0.0
        self.events, self.warnings, self._to_server, self._to_client = [], [], [], []
        policy = Policy(strict, {**options, "on_call": self.events.append}, observe, self.warnings.append)
        catalog = Catalog(policy, self._to_server.append, 10, lambda: self.now)
        self.session = Session(policy, catalog, self._to_server.append, self._to_client.append)

    def client(self, message):
        """Send as the client, and return the lines that the server has got since it last looked."""
        self.session.from_client(line(message))
        return self.server_got()

    def server(self, message):
        self.session.from_server(line(message))
        return self.server_got()

    def answer(self, asked, result):
        return self.server({"jsonrpc": "2.0", "id": json.loads(asked)["id"], "result": result})

    def wait(self, seconds):
        self.now += seconds
        self.session.tick()
        return self.server_got()

    def server_got(self):
        return _take(self._to_server)

    def client_got(self):
        return _take(self._to_client)

    def listed(self, schemas=None, meta=None, **more):
        """Have the client list these tools."""
        [asked] = self.client(request("list", "tools/list", **({"_meta": meta} if meta else {})))
        self.answer(asked, page({"search": SEARCH} if schemas is None else schemas, **more))
        assert len(self.client_got()) == 1
        return self

    def refusal(self, message):
        """The answer to a call that must not reach the server."""
        assert self.client(message) == []
        [answer] = self.client_got()
        return json.loads(answer)


def _take(lines):
    taken = [each for each in lines if each]
    lines.clear()
    return taken
