"""An MCP server that misbehaves on request. Its `echo` tool returns the line that it received."""

import json
import os
import signal
import subprocess
import sys
import time

FLAGS = sys.argv[1:]
ECHO = {"type": "object", "properties": {"limit": {"type": "integer"}}}
OTHERS = ("die", "retype", "sleep", "spawn", "flood", "close_output", "close_input")
IGNORE_SIGTERM = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(60)"


def send(**message):
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    sys.stdout.buffer.flush()


def tools_page(cursor):
    """One tool to a page, with `echo` last."""
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in OTHERS]
    tools.append({"name": "echo", "inputSchema": ECHO})
    index = int(cursor or 0)
    return {"tools": [tools[index]], **({"nextCursor": str(index + 1)} if index + 1 < len(tools) else {})}


def run_tool(name, arguments, line):
    if name == "die":
        sys.stdout.write("last words")
        sys.stdout.flush()
        os._exit(7)
    if name == "retype":
        ECHO["properties"]["limit"]["type"] = "string"
        send(method="notifications/tools/list_changed")
    if name == "sleep":
        time.sleep(arguments["seconds"])
    if name == "flood":
        for _ in range(20):
            send(method="notifications/message", params={"data": "x" * 50_000})
    if name == "close_input":
        os.close(0)
    if name == "close_output":
        os.close(1)
        time.sleep(60)
    if name == "spawn":
        # It keeps this server's output open, as its standard error.
        child = subprocess.Popen(
            [sys.executable, "-S", "-c", IGNORE_SIGTERM],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=1,
            start_new_session=arguments.get("daemon", False),
        )
        child.stdout.readline()
        return json.dumps([os.getpid(), child.pid])
    return line.decode()


def main():
    if "stubborn" in FLAGS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "report-signals" in FLAGS:
        for number in (signal.SIGHUP, signal.SIGUSR1):
            signal.signal(number, lambda number, _: os.write(1, b'{"signal": %d}\n' % number))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, _: os._exit(number + 40))
    for line in sys.stdin.buffer:
        message = json.loads(line)
        method, params = message["method"], message.get("params") or {}
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scripted", "version": "1"}}
            send(id=message["id"], result={"protocolVersion": params["protocolVersion"], **about})
        elif method == "tools/list":
            if "never-lists" not in FLAGS:
                send(id=message["id"], result=tools_page(params.get("cursor")))
        elif method == "tools/call":
            text = run_tool(params["name"], params.get("arguments"), line)
            send(id=message["id"], result={"content": [{"type": "text", "text": text}]})
            if params["name"] == "close_input":
                time.sleep(60)
        elif "id" in message:
            send(id=message["id"], result={})
    if "lingers" in FLAGS:
        time.sleep(60)


main()
