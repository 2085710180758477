"""`make conformance`: the whole sweep. Prints the table that docs/operators.md states."""

import argparse
import collections
import json
import os
import re
import sys

from conformance.checks import CHECKS, ENTRIES
from conformance.sweep import ACCEPTED, sweep, unexplained


def row(client, check, results):
    counts = collections.Counter(r["status"] for r in results if r["check"] == check)
    differing = sum(count for status, count in counts.items() if status not in ACCEPTED)
    total = counts["pass"] + counts["fallback"] + differing
    return f"| {client} | {check} | {total} | {counts['pass']} | {counts['fallback']} | {differing} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=["npu_backend", "torch_npu"], action="append")
    parser.add_argument("--check", choices=CHECKS, action="append")
    parser.add_argument("--entries", default="", metavar="REGEX")
    parser.add_argument("--save", metavar="FILE", help="write every result as JSON; {} stands for the client")
    arguments = parser.parse_args()

    entries = [name for name in ENTRIES if re.search(arguments.entries, name)]
    table = ["| Client | Check | Entries | Pass natively | Need the fallback | Differ |", "|---|---|--:|--:|--:|--:|"]
    problems = []
    for client in arguments.client or ["npu_backend", "torch_npu"]:
        checks = arguments.check or (list(CHECKS) if client == "npu_backend" else ["float32", "gradients"])
        results = sweep(client, [(check, name) for name in entries for check in checks], len(os.sched_getaffinity(0)))
        table += [row(client, check, results) for check in checks]
        problems += [f"{client}: {line}" for line in unexplained(client, results)]
        if arguments.save:
            with open(arguments.save.format(client), "w") as file:
                json.dump(results, file)
    print("\n".join([*problems, "", *table]))
    sys.exit(1 if problems else 0)


main()
