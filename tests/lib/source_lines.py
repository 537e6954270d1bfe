"""Time by the source line of an interpreted function."""

from collections import Counter

QUERY = """
WITH RECURSIVE up(id, frame, parent) AS (
    SELECT id, frame, parent FROM stacks
    UNION ALL SELECT up.id, s.frame, s.parent FROM up JOIN stacks s ON s.id = up.parent)
SELECT lines.line, sum(events.weight_ns) AS ns FROM events
JOIN up ON up.id = events.user_stack JOIN lines ON lines.frame = up.frame
WHERE lines.function = ? AND lines.file = ? AND events.state = ? GROUP BY lines.line
"""
RUNNING, BLOCKED = 0, 3


def time_on_line(capture, state, function, file, mark, named=None):
    """The time that `function` spent on the line of `file` that ends in `mark`.

    `named` is the runtime's name for the file, if that is not its path.
    """
    rows = capture.sql(QUERY, function, named or str(file), state)
    (number,) = (n for n, line in enumerate(file.read_text().split("\n"), 1) if line.endswith(mark))
    return Counter({row["line"]: row["ns"] for row in rows})[number]
