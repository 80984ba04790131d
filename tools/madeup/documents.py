"""Files and command output other than code. Each is about a noun and has about `size` items."""

import orjson

from tools.madeup import prose
from tools.madeup.dice import Dice

_LOG_EVENTS = (
    *["INFO  [$area] $verb $noun $id in $some ms"] * 6,
    *["DEBUG [$area] pool has $few idle of $some connections"] * 2,
    *["INFO  [gateway] GET /v2/$noun2~s/$id 200 $many ms"] * 4,
    "INFO  [jobs] $many $state $noun~s left in the $region queue",
)
_LOG_PROBLEMS = (
    "WARN  [$area] retrying $noun $id after a $fault (attempt $few)",
    "ERROR [$area] could not $verb $noun $id: $field $fault",
)
_BUILD_LINES = (
    "info  compiling $area/$noun-$verb ($some modules)",
    "info  wrote dist/$area/$noun2.js  $some.$few kB",
    "info  reused $area/$noun2 from the cache in $few ms",
)
_YAML_SERVICE = """\
  # Raise the $field only together with that of the $noun2 worker.
  $noun-$verb-$few:
    image: $area-worker:$few2.$some
    replicas: $few3
    zones:
      - $region
    limits:
      $field: $many
      retry_seconds: $some2"""
_HTML_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<head>
<title>$Noun API, revision $id</title>
<link rel="stylesheet" href="/assets/site.css">
<style>.card { padding: $some~px; border: 1px solid #ccc } nav a { margin: $few~px }</style>
<script>window.page = { section: "$area", revision: $id };</script>
</head>
<body>
<nav><a href="/">Home</a> <a href="/$noun~s">$Noun~s</a> <a href="/status">Status</a></nav>
<main>"""
_HTML_CARD = """\
<section class="card" id="$verb-$many">
  <div class="card-title"><h2>$Verb a $noun</h2><span class="badge">$state</span></div>
  <p>$text</p>
</section>"""


def _lines(dice: Dice, template: str, size: int, noun: str) -> str:
    return "\n".join(dice.fill(template, noun=noun) for _ in range(size))


def service_log(dice: Dice, noun: str, size: int) -> str:
    clock = dice.between(0, 20 * 3_600_000)
    lines = []
    for _ in range(size):
        clock += dice.mostly_small(1, 4000)
        seconds, milliseconds = divmod(clock, 1000)
        time = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
        event = dice.fill_any(_LOG_PROBLEMS if dice.chance(0.06) else _LOG_EVENTS, noun=noun)
        lines.append(f"2026-11-30 {time} {event}")
    return "\n".join(lines)


def build_log(dice: Dice, noun: str, size: int) -> str:
    steps = [dice.fill_any(_BUILD_LINES, noun=noun) for _ in range(size)]
    ending = "warning  $area/$noun exports an unused $field\ninfo  built in $few.$many s"
    return "\n".join([*steps, dice.fill(ending, noun=noun)])


def json_records(dice: Dice, noun: str, size: int) -> str:
    records = [
        {
            "id": dice.fill("$noun-$id", noun=noun),
            "state": dice.fill("$state"),
            "zone": dice.fill("$region"),
            "weight": dice.between(100, 30_000),
            "attempts": dice.mostly_small(1, 6),
            "error": dice.fill("$field $fault") if dice.chance(0.05) else None,
        }
        for _ in range(size)
    ]
    return orjson.dumps({"total": size, "items": records}, option=orjson.OPT_INDENT_2).decode()


def csv_table(dice: Dice, noun: str, size: int) -> str:
    rows = _lines(dice, "$id,$region,$state,$many,$some.$some2,$few", size, noun)
    return f"{noun}_id,zone,state,weight,price,attempts\n{rows}\n"


def yaml_settings(dice: Dice, noun: str, size: int) -> str:
    return f"version: 3\nservices:\n{_lines(dice, _YAML_SERVICE, size, noun)}\n"


def html_page(dice: Dice, noun: str, size: int) -> str:
    cards = (
        dice.fill(_HTML_CARD, noun=noun, text=prose.paragraph(dice, prose.FINDINGS, 2, noun))
        for _ in range(size)
    )
    return "\n".join([dice.fill(_HTML_HEAD, noun=noun), *cards, "</main>\n</body>\n</html>\n"])


def markdown_notes(dice: Dice, noun: str, size: int) -> str:
    sections = (
        dice.fill("## $Field of $state $noun~s\n\n", noun=noun)
        + prose.paragraph(dice, prose.FINDINGS, dice.between(2, 5), noun)
        for _ in range(size)
    )
    return "\n\n".join([f"# Notes on {noun}s", *sections]) + "\n"


def listing(dice: Dice, noun: str, size: int) -> str:
    row = "-rw-r--r-- 1 dev dev $id Nov  $few 14:$minute $noun-$region-$many.json"
    rows = (dice.fill(row, noun=noun, minute=str(dice.between(10, 59))) for _ in range(size))
    return "\n".join([f"total {dice.between(20, 90) * size}", *rows])


def commit_log(dice: Dice, noun: str, size: int) -> str:
    subject = " $Verb the $field of $state $noun~s"
    return "\n".join(dice.hex(7) + dice.fill(subject, noun=noun) for _ in range(size))
