"""A gate's decision as JUnit XML: a test for each rule."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from adjudge.core.text import printable
from adjudge.report import findings
from adjudge.report.findings import Summary

# Inconclusive is an error and not a skip, which CI servers show as green.
_TAGS = {"fail": "failure", "inconclusive": "error"}
_MOST_CASES = 200


def gate_junit(summary: Summary) -> str:
    checks = summary["rules"]
    results = [check["result"] for check in checks]
    counts = {
        "tests": str(len(checks)),
        "failures": str(results.count("fail")),
        "errors": str(results.count("inconclusive")),
    }
    root = Element("testsuites", counts, name="adjudge")
    suite = SubElement(root, "testsuite", counts, name="adjudge gate", skipped="0")
    for check in checks:
        group = _legal(f"adjudge.{check['criterion'] or 'system'}")
        test = SubElement(
            suite, "testcase", classname=group, name=_legal(findings.rule_name(check)), time="0"
        )
        message = _legal(findings.observed(check, summary))
        if tag := _TAGS.get(check["result"]):
            cases = findings.cases_behind(check)
            lines = [message, *map(findings.case_line, cases[:_MOST_CASES])]
            lines += [f"and {len(cases) - _MOST_CASES:,} more"] * (len(cases) > _MOST_CASES)
            SubElement(test, tag, type=check["result"], message=message).text = _legal("\n".join(lines))
        else:
            SubElement(test, "system-out").text = message
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _legal(text: str) -> str:
    """XML has no way to write most control characters, nor these two."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
