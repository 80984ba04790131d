"""The result of `check` as CI systems read it."""

from pathlib import PurePath
from xml.etree import ElementTree

from siftkit.render import escape
from siftkit.reports.report import Report, Row


def _message(text: str) -> str:
    return escape.no_commands(escape.visible(text)).replace("%", "%25")


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")


def as_github(report: Report) -> str:
    return "".join(
        f"::error file={_property(PurePath(row['file']).as_posix())},line={row['line']},"
        f"title={_property('siftkit ' + row['budget'])}::{_message(row['message'])}\n"
        for row in report.rows
    )


def as_junit(report: Report) -> str:
    """Return the report as JUnit XML, with a test case for each budget in each session."""
    failures: dict[tuple[str, str], list[Row]] = {}
    for row in report.rows:
        failures.setdefault((row["file"], row["budget"]), []).append(row)
    counts = {
        "tests": str(len(report.extra["checked"])),
        "failures": str(len(failures)),
        "errors": "0",
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", {"name": "siftkit check", **counts})
    for check in report.extra["checked"]:
        file = escape.visible(check["file"])
        case = ElementTree.SubElement(
            suite, "testcase", classname=file, name=check["budget"], file=file
        )
        if rows := failures.get((check["file"], check["budget"])):
            lines = [
                escape.visible(f"{row['file']}:{row['line']}: {row['message']}") for row in rows
            ]
            case.set("line", str(rows[0]["line"]))
            ElementTree.SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    ElementTree.indent(root)
    document = ElementTree.tostring(root, encoding="unicode")
    return escape.no_commands(f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n')
