"""JSON Schemas and tool definitions, read into one tree of nodes, and JSON Schema's verdict on a value."""
