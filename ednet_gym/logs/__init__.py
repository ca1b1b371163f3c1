"""Reads students' logs, as other systems export them, into one table of answers.

Start in `reader`, whose `read_steps` takes each file through these modules in turn:

1. `sources` lists the files in a folder or zip, and gives each one's bytes.
2. `header` finds the header line. It recognizes the format among those in `layouts`, and decides
   which column plays which *role*, such as student_id or correct.
3. `table` parses the lines below the header into columns.
4. `answers` turns those columns into one row for each answer. It uses `gradebook` for a table with
   a column for each question, `cells` for marks and ids, `clock` for times, and `order` to sort.
5. `merge` joins the answers of all the files, and `rounds` adds those of the tutor's own rounds.
   `catalog` reads the list of questions, or gathers it from the answers.
6. `steps` sorts the students into the final arrays, and `report` says what was left out and why.

EdNet's own files come by the hundred thousand, so `ednet` does steps 4 and 5 for them in batches.
"""

from ednet_gym.logs.options import ReadOptions
from ednet_gym.logs.order import answer_order, answer_times
from ednet_gym.logs.reader import read_logs, read_steps
from ednet_gym.logs.report import LogWarning, describe, shareable
from ednet_gym.logs.steps import Catalog, LoggedSteps, part_labels

__all__ = [
    "Catalog",
    "LogWarning",
    "LoggedSteps",
    "ReadOptions",
    "answer_order",
    "answer_times",
    "describe",
    "part_labels",
    "read_logs",
    "read_steps",
    "shareable",
]
