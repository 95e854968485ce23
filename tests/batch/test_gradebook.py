from pathlib import Path

import pytest


def test_the_table(write, batch):
    files = {
        "Émile Ü_7_assignsubmission_file_/sum.cu": "accepted 3 0.0123456",
        "Émile Ü_7_assignsubmission_file_/prefix_sum.cu": "wrong_answer 1",
        "=1+1/sum.cu": "provisional 2",
        "007/prefix_sum.cu": "?",
        "ngcy_LATE_9_1_sum.cu": "race 2",
    }
    write(files, under="class")
    batch("class", "--challenge hw/sum --challenge hw/prefix_sum")
    columns = ("verdict", "cases passed", "cases", "time (ms)", "file", "note")
    names = ",".join(f"{name} {column}" for name in ("sum", "prefix_sum") for column in columns)
    emile = "Émile Ü_7_assignsubmission_file_"
    assert Path("grades.csv").read_bytes().decode().split("\r\n") == [
        f"\ufeffstudent,{names},id,notes",
        "'007,missing,,,,,,compile_error,0,,,007/prefix_sum.cu,so it says,,",
        "'=1+1,provisional,2,3,,'=1+1/sum.cu,so it says,missing,,,,,,,",
        f"Émile Ü,accepted,3,3,0.01235,{emile}/sum.cu,so it says,"
        f"wrong_answer,1,3,,{emile}/prefix_sum.cu,so it says,7,",
        "ngcy,race,2,3,,ngcy_LATE_9_1_sum.cu,sent late; so it says,missing,,,,,,9,",
        "",
    ]


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("accepted 3 1.0", "accepted 3 2.0"),
        ("provisional 1", "wrong_answer 2"),
        ("needs_gpu 0", "wrong_answer 2"),
        ("memory_error 2", "wrong_answer 1"),
        ("wrong_answer 0", "compile_error 0"),
        ("compile_error 0", ""),
    ],
)
def test_of_several_files_the_best_counts_and_the_note_names_the_others(
    write, batch, better, worse
):
    write({"ada/a.cu": better, "ada/b.cu": worse, "bo/a.cu": worse, "bo/b.cu": better}, "class")
    done = batch("class")
    assert done.column("sum file") == {"ada": "ada/a.cu", "bo": "bo/b.cu"}
    assert done.rows["ada"]["sum note"].endswith("1 other file did not count: ada/b.cu")


def test_an_earlier_attempt_counts_if_the_last_has_no_file(export):
    attempt = "HW_ada_attempt_2026-03-0{}-10-00-00_{}"
    done = export({attempt.format(1, "a.cu"): "accepted", attempt.format(2, "report.pdf"): ""})
    (row,) = done.rows.values()
    assert row["sum verdict"] == "accepted" and "a later attempt has no file" in row["sum note"]


def test_each_student_gets_a_folder_of_reports_inside_the_one_given(write, batch):
    names = ["Ada", "ADA", "../bo", "..", "名" * 200]
    listed = "".join(f"{n}.cu,{name}\n" for n, name in enumerate(names))
    write({"list.csv": f"file,student\n{listed}", "0.cu": "race", "1.cu": "wrong_answer"})

    def reports():
        batch("list.csv", "--challenge hw/sum --reports back")
        return {str(path.relative_to("back")) for path in Path("back").glob("*/*")}

    missing = {f"{name}/not_graded.txt" for name in ("_._bo", "__", "名" * 66)}
    assert reports() == {"ADA/sum.html", "Ada (2)/sum.html", *missing}
    assert "0.cu" in Path("back/Ada (2)/sum.html").read_text("utf-8")
    assert "No such file" in Path("back/__/not_graded.txt").read_text("utf-8")
    write({"0.cu": "", "3.cu": "race"})
    assert {name for name in reports() if "html" in name} == {"ADA/sum.html", "__/sum.html"}
    assert not Path("back/__/not_graded.txt").exists()
