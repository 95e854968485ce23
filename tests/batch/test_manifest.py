from pathlib import Path

import pytest

OK = "accepted"


@pytest.mark.parametrize(
    "text",
    [
        'file,challenge,student\nx/a b.cu,causal_attention,"Ü, A"\n',
        "file,challenge,student\nx/a b.cu,ｃａｕｓａｌ attention,Ü, A,\n",
        '\ufeff\r\nStudent, Challenge , FILE\r\n"Ü, A", Causal-Attention, "x/a b.cu"\r\n,,\r\n',
        'file,challenge,student\r\n"x/a b.cu" , "causal_attention"\t,"U\u0308,  A" \r\n',
        "\ufeffstudent;file;challenge\r\nÜ, A;x\\a b.cu;causal_attention\r\n;;\r\n",
        'sep=;\r"student";"file";"challenge"\r"Ü, A";"x/a b.cu";"causal_attention"\r',
        'Week 3\t\t\n\nstudent\tmark\tfile\tchallenge\n"Ü, A"\t\tx/a b.cu\tcausal_attention\n',
    ],
)
def test_a_manifest_as_people_save_it(write, batch, text):
    write({"list.csv": text, "x/a b.cu": OK})
    assert batch("list.csv", "").column("causal_attention verdict") == {"Ü, A": OK}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file|challenge\na.cu|causal_attention\n", "commas, semicolons or tabs"),
        ("file\na.cu\n", ":2: it needs a file, and a challenge"),
        ("file,challenge\na.cu,causal\n", ":2: unknown challenge"),
        ("file\n", "names no .cu or .py submission"),
        ("file,File\na.cu,b.cu\n", ":1: two columns are named 'file'"),
        ("file,challenge\na.cu,hw/sum\na.cu,other/sum\n", "rename one"),
        ('file,challenge,note\na.cu,causal_attention,"late\nb.cu,causal_attention,\n', "quote"),
        ('file,challenge,note\na.cu,causal_attention,"x\nb.cu,causal_attention,"y\n', "quote"),
        *(
            ("file,student\na.cu,Zoë\n".encode(encoding), 'Save As, and then "CSV UTF-8"')
            for encoding in ("cp1252", "utf-16")
        ),
        ("file\na.cu\n".encode("utf-16-le"), "CSV UTF-8"),
    ],
)
def test_a_bad_manifest(write, batch, text, expected):
    write({"list.csv": text, "other/sum/challenge.py": ""})
    done = batch("list.csv", "")
    assert done.code == 2 and expected in done.said


def test_a_challenge_beside_the_manifest_wins_over_the_catalogue(write, batch):
    listed = "file,challenge\na.cu,causal_attention\n"
    write({"causal_attention/challenge.py": "", "list.csv": listed, "a.cu": OK})
    assert batch("list.csv", "").graded == 1
    write({"causal_attention/challenge.py": "changed = True"})
    assert batch("list.csv", "").graded == 1


def test_rows_may_name_archives_folders_groups_and_no_file(write, batch, pack):
    rows = ["Ada,ada.zip,", "Bo,bo/,sum", "Cy,a.cu,Sum", "Di,a.cu,sum", "Ed,,sum", "Flo,x.cu,sum"]
    write({"list.csv": "\n".join(["student,file,challenge", *rows]), "a.cu": OK, "bo/x/b.cu": OK})
    write({"ada.zip": pack({"sum.cu": OK})})
    done = batch("list.csv", "--challenges hw")
    assert list(done.column("sum verdict").values()) == [OK, OK, OK, OK, "error", "error"]
    assert list(done.lines) == ["Ed", "a.cu", "ada.zip/sum.cu", "bo/x/b.cu", "x.cu"]
    assert done.lines["a.cu"]["student"] == "Cy & Di"


def test_a_corrected_name_needs_no_new_grading(write, batch):
    for name, graded in (("Ade", 1), ("Ada", 0)):
        write({"list.csv": f"student,file\n{name},a.cu\n", "a.cu": OK})
        done = batch("list.csv")
        assert (done.graded, [*done.rows], done.lines["a.cu"]["student"]) == (graded, [name], name)


def test_without_a_student_column_the_path_names_the_row(write, batch):
    files = {"ada/sum.cu": OK, "ada/prefix_sum.cu": OK, "sum/bo.cu": OK}
    write({"list.csv": "\n".join(["file", *files]), **files})
    assert batch("list.csv", "--challenges hw").column("sum verdict") == {"ada": OK, "bo": OK}


def test_a_listed_file_includes_nothing_from_another_students_folder(write, batch):
    files = {"ada.cu": '#include "bo/lib/own.h"', "bo/a.cu": '#include "lib/own.h"'}
    write({"list.csv": "\n".join(["file", *files]), **files, "bo/lib/own.h": OK})
    assert batch("list.csv").column("sum verdict") == {"ada": "compile_error", "bo/a": OK}


def test_the_gradebook_never_replaces_the_manifest(write, batch):
    write({"grades.csv": "file\na.cu\n"})
    assert (batch("grades.csv").code, Path("grades.csv").read_text()) == (2, "file\na.cu\n")
