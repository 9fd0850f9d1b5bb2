"""The package's logger."""

import logging

logger = logging.getLogger("tool_arg_coerce")
