"""python -m opgen TABLE_DIRECTORY OUTPUT_DIRECTORY"""

import argparse
import json
import sys
from pathlib import Path

from opgen import emit
from opgen.launches import launches
from opgen.table import TableError, read_table


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        table = read_table(arguments.table)
    except TableError as error:
        sys.exit(str(error))
    all_rows = {row.name for rows in table.values() for row in rows}
    arguments.output.mkdir(parents=True, exist_ok=True)
    _write_if_changed(arguments.output / "launches.json", json.dumps(launches(table, arguments.table)))
    for family, rows in table.items():
        has_helpers = (arguments.table / f"{family}.h").exists()
        _write_if_changed(arguments.output / f"{family}.h", emit.header(rows))
        _write_if_changed(arguments.output / f"{family}.cpp", emit.source(family, rows, all_rows, has_helpers))


if __name__ == "__main__":
    main()
