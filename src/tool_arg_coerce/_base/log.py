"""The package's logger. The core loads this late, since `logging` would be a third of its import time."""

import logging

logger = logging.getLogger("tool_arg_coerce")
