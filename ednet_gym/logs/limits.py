"""The most that the readers accept. Each is far above what EdNet or a course brings."""

MAX_LINE_BYTES = 2**16
MAX_FILE_BYTES = 2**30
MAX_FILE_LINES = 50_000_000
MAX_INPUT_BYTES = 2**35
MAX_TITLE_LINES = 50
MAX_PARTS = 1_000
MAX_UNKNOWN_SHARE = 0.05
