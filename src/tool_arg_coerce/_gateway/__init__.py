"""The gateway between a client and a model's server.

1. `server` takes a request, and relays it unless it offers tools in a protocol that is read.
2. `exchange` follows the reply, in the shape of `openai` or `anthropic`, and asks again while its calls are refused.
3. `judging` checks each reply against the request's `offer`, in a process of `workers`.
"""
