import pandas as pd

from ednet_gym.logs import read_logs


def values(column):
    return [None if pd.isna(value) else value for value in column]


def test_a_row_a_step_with_what_each_log_can_show(write, contents):
    actions = (
        "timestamp,action_type,item_id,user_answer\n10,enter,b5,\n11,respond,q5,b\n"
        "12,respond,q5,a\n15,submit,b5,\n16,enter,e5,\n17,enter,l3,\n"
    )
    table = "student_id,question_id,correct\n007,q2,0\n007,q1,\n"
    frame = read_logs([write("u1.csv", actions), write("t.csv", table)], contents)
    assert {name: values(column) for name, column in frame.items()} == {
        "student_id": ["007", "u1", "u1"],
        "item_id": ["q2", "q5", "l3"],
        "part": [2, 3, -1],
        "correct": [False, True, None],
        "elapsed_ms": [None, 5, None],
        "explanations": [None, 0, 1],
        "changes": [None, 1, 0],
        "timestamp": [None, 12, 17],
    }
    assert frame.attrs["dropped"] == {"blank answer": 1, "response replaced by a later one": 1}


def test_parts_keep_the_catalogs_labels(write):
    table = write("t.csv", "student_id,question_id,correct\na,x,1\na,y,1\n")
    for labels in (["Verbs", "Nouns"], [30, 10]):
        catalog = write("c.csv", "question_id,part\nx,{}\ny,{}\n".format(*labels))
        assert read_logs(table, catalog)["part"].tolist() == labels
