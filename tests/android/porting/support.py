"""Makes the changes that ``migrate`` lists for an app."""


def apply(changes):
    for change in (each for each in reversed(changes) if each.line):
        lines = change.path.read_text().split("\n")
        span = slice(change.line - 1, change.line + change.old_text.count("\n"))
        assert "\n".join(lines[span]) == change.old_text
        lines[span] = [change.new_text]
        change.path.write_text("\n".join(lines))
