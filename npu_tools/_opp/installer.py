"""What a .run file does. It carries a copy of this module and of those that it imports, so it needs only Python."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError
from npu_tools._opp.deploy import deploy


def main(package: str, words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog=os.path.basename(package), allow_abbrev=False)
    parser.add_argument("--quiet", action="store_true", help="print nothing but the last line")
    parser.add_argument("--install-path", type=Path, metavar="DIR", help="install in DIR/vendors, outside config.ini")
    arguments = parser.parse_args(words)
    folder = arguments.install_path
    if folder and not folder.is_absolute():
        parser.error("--install-path must be absolute")
    try:
        target = deploy(Path(package), folder or _locations.opp(), listed=not folder)
    except (UserError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    if not arguments.quiet:
        advice = f"; to use it: source {shlex.quote(str(target / 'bin/set_env.bash'))}" if folder else ""
        print(f"installed in {target}{advice}")
    print("SUCCESS")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
