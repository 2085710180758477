"""`make conformance`: runs the sweep, and fails if any entry does worse than it does on record."""

import argparse
import json
import os
import re
import sys

from conformance import record
from conformance.checks import CHECKS, ENTRIES
from conformance.record import Record
from conformance.sweep import on_a_card, sweep


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=["npu_backend", "torch_npu"], action="append")
    parser.add_argument("--check", choices=CHECKS, action="append", help="the default is those on record")
    parser.add_argument("--entries", default="", type=re.compile, metavar="REGEX")
    parser.add_argument("--chip", metavar="NAME", help="simulate this chip, which has a record of its own")
    parser.add_argument("--update", action="store_true", help="write the results to the record, and to the docs")
    parser.add_argument("--save", metavar="FILE", help="write every result as JSON; {} stands for the client")
    arguments = parser.parse_args()
    if on_a_card() and (arguments.chip or arguments.update):
        parser.error("--chip and --update need the simulator: set NPU_BACKEND_RUNTIME=sim")
    if not any(map(arguments.entries.search, ENTRIES)):
        parser.error(f"no entry matches '{arguments.entries.pattern}'")
    return arguments


def main():
    arguments = parse()
    entries = [name for name in ENTRIES if arguments.entries.search(name)]
    lines, measured, failed = [], [], False
    for client in arguments.client or ["npu_backend", "torch_npu"]:
        recorded = Record.load(client, arguments.chip)
        checks = arguments.check or recorded.checks or ["float32", "float16", "bfloat16"]
        jobs = [(check, name) for name in entries for check in checks]
        results = sweep(client, jobs, len(os.sched_getaffinity(0)), arguments.chip)
        worse, unexplained = recorded.worse(results), recorded.unexplained(results)
        failed |= bool(unexplained or (worse and not arguments.update))
        for kind, found in {"better": recorded.better(results), "WORSE": worse, "UNEXPLAINED": unexplained}.items():
            lines += [f"{kind} under {client}: {line}" for line in found]
        measured.append(Record(client, arguments.chip))
        measured[-1].update(checks, results)
        if arguments.save:
            with open(arguments.save.format(client), "w") as file:
                json.dump(results, file)
        if arguments.update:
            recorded.update(checks, results)
            recorded.marks = {key: mark for key, mark in recorded.marks.items() if key[1] in ENTRIES}
            recorded.save()
            record.DOCS.write_text(record.docs_with_table())
    print(*lines, "", record.table(measured), sep="\n", end="")
    sys.exit(int(failed))


main()
