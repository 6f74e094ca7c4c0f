"""fio's reports (JSON, text and terse) and its job files."""
