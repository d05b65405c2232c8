"""Where a verdict depends on the instruction set."""

import platform

AARCH64 = platform.machine().lower() in ("aarch64", "arm64")
