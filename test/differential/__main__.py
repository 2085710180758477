"""`make differential`: compares the alias with torch_npu on a 910B, and fails on a difference that is not on record."""

import argparse
import re
import sys

from differential import record, sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", default="", type=re.compile, metavar="REGEX", help="as the record names them")
    parser.add_argument("--update", action="store_true", help="write the differences to the record")
    arguments = parser.parse_args()

    ours, theirs = sweep.outcomes(arguments.groups.pattern)
    if not ours:
        parser.error(f"no group matches '{arguments.groups.pattern}'")
    found, recorded = sweep.differences(ours, theirs), record.load()
    expected = {key: variants for key, variants in recorded.items() if arguments.groups.search(key[0])}
    new, unexplained = record.only_in(found, expected), record.unexplained(found)
    for kind, lines in {"gone": record.only_in(expected, found), "NEW": new, "UNEXPLAINED": unexplained}.items():
        for line in lines:
            print(f"{kind}: {line}")
    differing = sum(bool(sweep.marks_of(ours[case], theirs[case])) for case in ours)
    print(f"The clients differ in {differing} of {len(ours)} calls.")
    if arguments.update:
        record.save({key: variants for key, variants in recorded.items() if key not in expected} | found)
    sys.exit(bool(unexplained or (new and not arguments.update)))


main()
