"""The tables of docs/hosts.md, and how `doctor` would fill them in."""

import json

from harness.machine import SOURCE


def table(first_heading):
    """{first cell: {heading: cell}} for the table whose first column has that heading."""
    text = (SOURCE / "docs/hosts.md").read_text().replace("`", "")
    [block] = [block for block in text.split("\n\n") if block.startswith(f"| {first_heading} |")]
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines())
    return {row[0]: dict(zip(headings[1:], row[1:], strict=True)) for row in rows}


def host_row(doctor_json):
    layers = json.loads(doctor_json)["layers"]
    row = {name: "yes" if layer["available"] else "no" for name, layer in layers.items()}
    if row["cgroup"] == "no" and "systemd scope" in layers["cgroup"]["remedy"]:
        row["cgroup"] = "on request"
    row["Limits"] = "no" if any("refuses to start" in gap for gap in layers["cgroup"]["gaps"]) else "yes"
    return row
