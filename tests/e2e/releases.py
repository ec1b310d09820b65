"""What differs between the releases of Debian that the tests run on."""

import platform
import shutil

import pytest
from harness import need_tools

IS_DEBIAN_12 = platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm"


def need_debian_12_tool(name: str) -> None:
    """Later releases do not have it, so there the test skips even in CI."""
    if not IS_DEBIAN_12 and not shutil.which(name):
        pytest.skip(f"needs {name}, which only Debian 12 has")
    need_tools(name)
