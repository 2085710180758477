"""python -m chipgen PROFILE_DIRECTORY OUTPUT_DIRECTORY"""

import argparse
import sys
from pathlib import Path

from chipgen import emit
from chipgen.profiles import ProfileError, read_profiles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        profiles = read_profiles(arguments.profiles)
    except ProfileError as error:
        sys.exit(f"error: {error}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "chips.cpp").write_text(emit.tables(profiles))
    (arguments.output / "chips.json").write_text(emit.listing(profiles))


if __name__ == "__main__":
    main()
