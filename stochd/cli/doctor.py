"""`stochctl doctor`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from stochd import paths
from stochd.bringup.connection import connect
from stochd.bringup.doctor import examine
from stochd.bringup.findings import Finding, Level
from stochd.errors import RefusedError, printable

_STYLES = {Level.OK: "green", Level.SKIP: "dim", Level.WARN: "yellow", Level.FAIL: "bold red"}


def configure(name: str, parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings, for scripts")
    add_device_options(parser)
    parser.set_defaults(run=_doctor)


def add_device_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("to open the devices directly, as happens anyway when no stochd runs").add_argument
    add("--config", type=Path, metavar="FILE", help=f"default: {paths.CONFIG}, if it exists")
    add("--state-dir", type=Path, metavar="DIR", help="holds the calibration and the policy; default: stochd's")


def _doctor(options: Namespace) -> None:
    with Console(stderr=True, quiet=not sys.stderr.isatty()).status("Watching the robot; nothing will move"):
        findings = examine(partial(connect, options.socket, options.config, options.state_dir))
    failed = [finding.check for finding in findings if finding.level is Level.FAIL]
    if options.json:
        print(json.dumps({"ok": not failed, "findings": [finding._asdict() for finding in findings]}, indent=2))
    else:
        # A file or a pipe gets each finding on one line.
        Console(width=None if sys.stdout.isatty() else 400).print(_table(findings))
        if not failed:
            print("Nothing stands in the way of walking.")
    if failed:
        sys.stdout.flush()
        raise RefusedError(f"not ready to walk; follow the remedy for: {', '.join(dict.fromkeys(failed))}")


def _table(findings: list[Finding]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for check, level, detail, remedy in findings:
        text = Text(printable(detail))
        if remedy:
            text.append(f"\n→ {printable(remedy)}", "bold")
        table.add_row(Text(level, _STYLES[level]), Text(check), text)
    return table
