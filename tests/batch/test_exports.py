"""Whose each file is, for which challenge, and what it may include."""

from pathlib import Path

import pytest

OK, WRONG = "accepted", "wrong_answer"
BLACKBOARD = "HW_1_{}_attempt_2026-03-0{}-10-00-00{}"
GRADESCOPE = """---
submission_71:
  :submitters:
  - {":name": Ada King, ":sid": '0012', ":email": ada@example.org}
  - {":name": Cy Ng, ":sid": '', ":email": cy@example.org}
  :created_at: 2026-03-01 10:00:00.000000000 Z
  :results: {output: !binary "AAAA"}
submission_72:
  :submitters:
  - {":name": Bo Li, ":sid": '13'}
"""
LAYOUTS = {
    "a folder each": ({"ada/a.cu": OK, "bo/src/b.CU": WRONG}, {"ada": OK, "bo": WRONG}),
    "a file each": ({"ada.cu": OK, "bo.cu.txt": WRONG}, {"ada": OK, "bo": WRONG}),
    "wrapped twice": (
        {"x/y/ada/a.cu": OK, "x/y/bo/b.cu": WRONG, "x/index.html": "", "__MACOSX/x/._y": ""},
        {"ada": OK, "bo": WRONG},
    ),
    "files, wrapped": ({"class/ada.cu": OK, "class/bo.cu": WRONG}, {"ada": OK, "bo": WRONG}),
    "many files, wrapped": ({f"hw1/{name}.cu": OK for name in "abcd"}, dict.fromkeys("abcd", OK)),
    "one student": ({"ada/v1.cu": WRONG, "ada/v2.cu": OK}, {"ada": OK}),
    "one project": ({"ada/src/a.cu": OK, "ada/include/a.h": ""}, {"ada": OK}),
    "one student, wrapped": ({"export/ada/sum.cu": OK}, {"ada": OK}),
    "by challenge": ({"sum/ada/a.cu": OK, "sum/bo.cu": WRONG}, {"ada": OK, "bo": WRONG}),
    "called as the challenge": ({"Sum/sum.cu": OK, "bo/a.cu": WRONG}, {"bo": WRONG, "Sum": OK}),
    "numbered versions": (
        {"ada/mm_16_16_a.cu": OK, "ada/mm_32_32_b.cu": WRONG, "bo/a.cu": WRONG},
        {"ada": OK, "bo": WRONG},
    ),
    "Moodle": (
        {
            "Jose\u0301 O'Neil_11_assignsubmission_file_/a.cu": OK,
            "Jose\u0301 O'Neil_11_assignsubmission_onlinetext_/onlinetext.html": "",
            "Bo Li_12_assignsubmission_file/a.cu": OK,
            "Bo Li_13_assignsubmission_file_my_sum.cu": WRONG,
        },
        {"Bo Li (12)": OK, "Bo Li (13)": WRONG, "Jos\u00e9 O'Neil": OK},
    ),
    "Moodle, in sections": (
        {
            f"section {n // 2}/{name}_{n}_assignsubmission_file_/a.cu": OK
            for n, name in enumerate(["Ada", "Bo", "Ada", "Cy"])
        },
        dict.fromkeys(["Ada (0)", "Ada (2)", "Bo", "Cy"], OK),
    ),
    "Canvas": (
        {
            "kingada_LATE_123_456_sum.cu": OK,
            "kingada_LATE_123_1000_sum-1.cu": WRONG,
            "libo_124_458_hw_1_2_b-2.cu": '#include "own.h"',
            "libo_124_459_own-2.h": OK,
            "ngcy_125_text.html": "",
            "anon_Ab3x9_460_a.cu": '#include "own.h"',
        },
        {"anon_Ab3x9": "compile_error", "kingada": WRONG, "libo": OK, "ngcy": "error"},
    ),
    "Blackboard": (
        {
            BLACKBOARD.format("a_king", 1, ".txt"): "Name: Ada King (a_king)\r\n",
            BLACKBOARD.format("a_king", 1, "_first.cu"): OK,
            BLACKBOARD.format("a_king", 1, "_own.h"): OK,
            BLACKBOARD.format("a_king", 2, ".txt"): "Name: Ada King (a_king)\r\n",
            BLACKBOARD.format("a_king", 2, "_second.cu"): '#include "own.h"',
            BLACKBOARD.format("a_king", 2, "_own.h"): WRONG,
            BLACKBOARD.format("bli", 1, "_a.cu"): OK,
            BLACKBOARD.format("cng", 1, ".txt"): "Name: Cy Ng (cng)\n",
        },
        {"Ada King": WRONG, "bli": OK, "Cy Ng": "error"},
    ),
    "Brightspace": (
        {
            "11-5 - Ada King - Mar 9, 2026 122 PM/a.cu": WRONG,
            "11-5 - Ada King - Mar 9, 2026 1105 AM/a.cu": OK,
            "12-5 - Bo Li - Mar 10, 2026 900 AM - a.cu": OK,
        },
        {"Ada King": WRONG, "Bo Li": OK},
    ),
    "Gradescope": (
        {
            "assignment_5_export/submission_metadata.yml": GRADESCOPE,
            "assignment_5_export/submission_71/a.cu": OK,
            "assignment_5_export/submission_72/a.cu": WRONG,
        },
        {"Ada King": OK, "Bo Li": WRONG, "Cy Ng": OK},
    ),
    "GitHub Classroom": (
        {"hw-1-submissions/hw-1-ada-k/a.cu": OK, "hw-1-submissions/hw-1-bo/.git/a.cu": OK},
        {"ada-k": OK, "bo": "error"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_student_has_one_row(export, layout):
    files, expected = LAYOUTS[layout]
    assert list(export(files).column("sum verdict").items()) == list(expected.items())


def test_nobody_is_dropped_in_silence(export, pack):
    done = export(
        {
            "ada/hw1.zip": pack({"hw1/deep.zip": pack({"a.cu": OK}), "__MACOSX/hw1/._a.cu": "\0"}),
            "bo/reduce.cu.txt": OK,
            "cy/report.pdf": "",
            "cy/sum.cpp": OK,
            "di/": "",
            "ed/a.cu": "",
            "flo/hw1.zip": pack({}),
            "gus.pdf": "",
        }
    )
    assert {path: line.get("error", OK) for path, line in done.lines.items()} == {
        "ada/hw1.zip/hw1/deep.zip/a.cu": OK,
        "bo/reduce.cu.txt": OK,
        "cy": "no .cu or .py submission was sent, only report.pdf, sum.cpp",
        "di": "no .cu or .py submission was sent",
        "ed/a.cu": "a.cu is empty",
        "flo": "no .cu or .py submission was sent, only hw1.zip",
    }
    assert list(done.rows) == [line["student"] for line in done.lines.values()]
    assert done.code == 3 and "nor in a student's folder: gus.pdf" in done.said


def test_a_folder_without_a_submission_fails_only_a_class(export):
    assert (
        "names no .cu or .py submission"
        in export({"notes/a.md": ""}, "--challenge hw/sum", "").said
    )
    files = {"a.cu": OK, "notes/a.md": ""}
    assert (export(files, "--challenge hw/sum", "").code, export(files).code) == (0, 3)


def test_a_header_comes_only_from_the_students_own_files(export, pack):
    def asking(*names):
        return "".join(f'#include "{name}"\n' for name in names)

    outside = asking("../ada/own.h", "ada/own.h", "own.h", "../top.h", "top.h", "/top.h")
    done = export(
        {
            "ada/a.cu": asking("own.h"),
            "ada/own.h": OK,
            "bo/a.cu": outside,
            "bo/in.zip": pack({"a.cu": outside + asking("../../ada/own.h")}),
            "cy/hw.zip": pack({"src/a.cu": asking("..\\Include\\OWN.h"), "include/own.h": OK}),
            "di/src/a.cu": asking("own.h"),
            "di/include/own.h": asking("kernels.cu"),
            "di/include/kernels.cu": OK,
            "top.h": OK,
        }
    )
    assert done.column("sum verdict") == {"ada": OK, "bo": "compile_error", "cy": OK, "di": OK}
    assert "di/include/kernels.cu" not in done.lines


def test_a_file_without_a_folder_includes_the_headers_beside_it_and_no_one_elses(export):
    files = {"ada.cu": '#include "top.h"', "top.h": OK, "cy/own.h": OK, "di.cu": OK}
    done = export({**files, "bo.cu": '#include "di.cu"\n#include "cy/own.h"'})
    assert (done.rows["ada"]["sum verdict"], done.rows["bo"]["sum verdict"]) == (
        OK,
        "compile_error",
    )


def test_no_link_leads_out_of_a_students_folder(write, batch):
    write({"class/ada/a.cu": OK, "class/ada/a.h": OK, "elsewhere/real.cu": OK})
    write({"class/cy/a.cu": '#include "a.h"\n#include "far/a.h"', "class/bo/": "", "class/di/": ""})
    links = {"bo/a.cu": "../ada/a.cu", "cy/a.h": "../ada/a.h", "cy/far": "../ada", "di/far": "/"}
    for link, target in {**links, "ed": "../elsewhere", "ed/link.cu": "real.cu"}.items():
        Path("class", link).symlink_to(target)
    done = batch("class")
    verdicts = {"ada": OK, "bo": "error", "cy": "compile_error", "di": "error", "ed": OK}
    assert done.column("sum verdict") == verdicts
    assert "leads out" in done.rows["bo"]["sum note"] and "link" in done.rows["di"]["sum note"]
    # Without a gradebook the files need not be students', and a link to one is followed.
    lines = batch("class", gradebook="").lines
    assert (lines["bo/a.cu"]["verdict"], lines["cy/a.cu"]["verdict"]) == (OK, "compile_error")


def test_a_second_run_grades_what_has_changed_and_drops_mended_errors(export, pack):
    def files(header):
        own = pack({"a.cu": '#include "own.h"', "own.h": header})
        return {"ada/a.cu": OK, "bo/hw.zip": own, "cy/notes.txt": ""}

    assert export(files(WRONG)).graded == 3
    done = export(files(OK) | {"cy/a.cu": OK})
    assert (done.code, done.graded) == (0, 2)
    assert list(done.lines) == ["ada/a.cu", "bo/hw.zip/a.cu", "cy/a.cu"]
    done = export(files(OK) | {"cy/a.cu": OK})
    assert (done.graded, done.column("sum verdict")) == (0, {"ada": OK, "bo": OK, "cy": OK})


def test_the_batchs_own_files_are_no_students(write, batch):
    write({"ada/a.cu": OK, "bo/a.cu": OK})
    Path("hw").rename(".hw")
    for _ in range(2):
        done = batch(".", "--challenge .hw/sum --reports back")
        assert (done.code, list(done.rows), "passed over" in done.said) == (0, ["ada", "bo"], False)


@pytest.mark.parametrize(
    "options", ["--challenges hw", "--challenge hw/sum --challenge hw/prefix_sum"]
)
def test_files_are_matched_to_the_teachers_challenges_by_name(export, options):
    done = export(
        {
            "ada/Sum.cu": OK,
            "ada/Prefix Sum/a.cu": WRONG,
            "bo/hw1_prefix-sum (2).cu": OK,
            "bo/summary.cu": OK,
            "cy/sum_and_prefix_sum.cu": OK,
            "di_sum.cu": OK,
            "di_prefixsum.cu": WRONG,
        },
        options,
    )
    assert done.column("sum verdict") == {"ada": OK, "bo": "missing", "cy": "missing", "di": OK}
    assert list(done.column("prefix_sum verdict").values()) == [WRONG, OK, "missing", WRONG]
    notes = done.rows["bo"]["notes"]
    assert notes.startswith("bo/summary.cu: no part of its path names a challenge, such as ")
    assert "prefix_sum" in notes and "attention" not in notes


def test_one_challenge_takes_all_files_or_those_that_name_no_other(export):
    files = {"ada/prefix_sum.cu": OK, "ada/a.cu": OK}
    assert {line["challenge"] for line in export(files).lines.values()} == {"sum"}
    done = export(files, "--challenge hw/sum --challenges hw")
    assert (done.graded, done.rows["ada"]["prefix_sum file"]) == (1, "ada/prefix_sum.cu")


def test_two_assignments_make_one_row_though_moodle_numbers_them_apart(export):
    names = (
        "sum/Ada_1_assignsubmission_file_/a.cu",
        "prefix_sum/Ada_7_assignsubmission_file_/a.cu",
    )
    (row,) = export(dict.fromkeys(names, OK), "--challenges hw").rows.values()
    assert (row["student"], row["sum verdict"], row["prefix_sum verdict"]) == ("Ada", OK, OK)


def test_several_folders_of_challenges_with_leetgpus_and_the_catalogue(export, write):
    write({"leet/challenges/easy/1_vector_add/challenge.py": "", "hw/old/ada/x/challenge.py": ""})
    names = ["1_vector_add", "vector_add", "sum", "causal_attention", "x"]
    done = export({f"ada/{name}.cu": OK for name in names}, "--challenges hw --challenges leet")
    found = [done.lines[f"ada/{name}.cu"]["challenge"] for name in names]
    assert found == ["1_vector_add", "1_vector_add", "sum", "causal_attention", ""]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "ada/a.cu: no part of its path names a challenge"),
        ("--challenges other/sum/empty", "holds no challenge"),
        ("--challenges hw --challenges other", "rename one"),
        ("--challenge hw/sum --reports out", "out is given twice"),
        ("--challenge hw/sum --reports no/back", "there is no folder no"),
    ],
)
def test_a_bad_call_grades_nothing(export, write, options, expected):
    write({"other/sum/challenge.py": "", "other/sum/empty/": ""})
    done = export({"ada/a.cu": OK, "aa/": ""}, options)
    assert (done.code, Path("out").exists()) == (2, False) and expected in done.said
