"""A bad archive costs only the student who sent it, whose line says why."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judge.batch import archives, student_files
from judge.batch.archives import Unpacker
from judge.batch.entries import Entry
from judge.records.errors import BadInput

OK = "accepted"
ROOM = 2**21


def tar(mode="w:gz", kind=tarfile.REGTYPE):
    data, info = io.BytesIO(), tarfile.TarInfo("./hw/a.cu")
    info.type, info.linkname, info.size = (
        kind,
        "../../ada/a.cu",
        len(OK) * (kind == tarfile.REGTYPE),
    )
    with tarfile.open(fileobj=data, mode=mode) as archive:
        archive.addfile(info, io.BytesIO(OK.encode()))
    return data.getvalue()


def link():
    info = zipfile.ZipInfo("a.cu")
    info.external_attr = 0o120777 << 16
    return info


def encrypted(data):
    flags = data.index(b"PK\1\2") + 8
    return data[:flags] + b"\1" + data[flags + 1 :]


def nested(pack, depth):
    return pack({"in.zip": nested(pack, depth - 1)} if depth > 1 else {"a.cu": OK})


BAD = {
    "cut short": (lambda pack: pack({"a.cu": OK})[:40], "may be damaged"),
    "no archive": (lambda pack: b"", "may be damaged"),
    "altered": (lambda pack: pack({"a.cu": OK}, 0).replace(b"accep", b"excep"), "Bad CRC"),
    "encrypted": (lambda pack: encrypted(pack({"a.cu": OK})), "password"),
    "rar": (lambda pack: b"Rar!\x1a\7\1\0", "must be a zip"),
    "7z": (lambda pack: b"7z\xbc\xaf\x27\x1c", "must be a zip"),
    "bzip2": (lambda pack: pack({"a.cu": OK}, zipfile.ZIP_BZIP2), "with Deflate"),
    "link": (lambda pack: pack({link(): "../ada/a.cu"}), "is a link"),
    "tar's link": (lambda pack: tar(kind=tarfile.SYMTYPE), "is a link"),
    "upwards": (lambda pack: pack({"../../ada/a.cu": "race"}), "leads out"),
    "upwards on Windows": (lambda pack: pack({"..\\..\\a.cu": OK}), "leads out"),
    "absolute": (lambda pack: pack({f"{Path.cwd()}/a.cu": OK}), "leads out"),
    "too deep": (lambda pack: nested(pack, 4), "within 3 others"),
    "a huge source": (lambda pack: pack({"a.cu": " " * 4 * ROOM}), "limit of 1 MiB"),
    "a huge archive": (lambda pack: pack({"in.zip": bytes(2 * ROOM)}), "once unpacked"),
    "a huge tar": (lambda pack: gzip.compress(bytes(2 * ROOM)), "once unpacked"),
    "many entries": (lambda pack: pack({f"{n}": "" for n in range(201)}), "entries"),
    "many sources": (lambda pack: pack({f"{n}.cu": OK for n in range(101)}), "100 files"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_archive(export, pack, monkeypatch, kind):
    monkeypatch.setattr(student_files, "Unpacker", lambda: Unpacker(ROOM, members_left=200))
    make, expected = BAD[kind]
    done = export({"ada/a.cu": OK, "bo/hw.zip": make(pack), "cy/hw.zip": nested(pack, 3)})
    assert done.column("sum verdict") == {"ada": OK, "bo": "error", "cy": OK}
    assert expected in done.rows["bo"]["sum note"] and len(done.lines) == 3
    assert {path.stem for path in Path().iterdir()} == {"hw", "class", "out", "grades"}


def test_the_limits_hold_for_all_of_a_students_archives_together(pack):
    unpacker, data = Unpacker(ROOM), pack({"in.zip": pack({"a.cu": bytes(ROOM * 3 // 5)}, 0)})
    entry = Entry(("hw.zip",), lambda most: data)
    assert ["unpacked" in unpacker.unpack(entry)[0].fault for _ in range(2)] == [False, True]


@pytest.mark.parametrize("kind", ["", "gz", "bz2", "xz"])
def test_a_students_tar_is_read(export, kind):
    name = f"ada/hw.tar.{kind}".rstrip(".")
    assert export({name: tar(f"w:{kind}")}).lines[f"{name}/hw/a.cu"]["verdict"] == OK


@pytest.mark.parametrize(
    "raw", ["Zoë".encode("cp437"), "Zoë".encode(), "Zoe\u0308".encode()], ids=repr
)
def test_names_without_the_utf8_flag_and_with_backslashes(write, pack, batch, raw):
    stand_in = "#" * len(raw)
    data = pack({f"{stand_in}\\": "", f"{stand_in}\\hw\\a.cu": OK, "./bo/a.cu": OK, "/": ""})
    write({"class.zip": data.replace(stand_in.encode() + b"\\", raw + b"\\")})
    assert batch("class.zip").column("sum file") == {"bo": "bo/a.cu", "Zoë": "Zoë/hw/a.cu"}


def test_a_path_that_leads_out_of_the_export_replaces_no_ones_file(write, pack, batch):
    files = {"x/ada/a.cu": OK, "x/bo/a.cu": OK, "x/bo/../ada/a.cu": "race", "../a.cu": "race"}
    write({"class.zip": pack(files)})
    verdicts = batch("class.zip").column("sum verdict")
    assert verdicts == {"../a": "error", "ada": OK, "bo": OK, "x/bo/../ada/a": "error"}


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("class.zip", "cut short", "may be damaged"),
        ("class.zip", "encrypted", "password"),
        ("class.rar", "rar", "unpack it, and give the folder"),
    ],
)
def test_a_bad_export_is_refused(write, pack, batch, name, kind, expected):
    write({name: BAD[kind][0](pack)})
    done = batch(name)
    assert done.code == 2 and expected in done.said


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["zip", "w", "w:gz"]), st.dictionaries(st.integers(0, 299), st.integers(0, 255))
)
def test_any_damage_is_a_fault_or_bad_input(pack, kind, changes):
    data = bytearray(
        pack({"é/a.cu": OK * 9, "in.zip": pack({"b.cu": OK})}) if kind == "zip" else tar(kind)
    )
    for place, value in changes.items():
        data[-1 - place % len(data) if kind == "zip" else place % len(data)] = value
    entries = Unpacker().unpack(Entry(("hw.zip",), lambda most: bytes(data)))
    assert entries and all(entry.parts[0] == "hw.zip" for entry in entries)
    for entry in entries:
        try:
            assert len(entry.content(archives.MAX_UNPACKED_BYTES)) < ROOM
        except BadInput as error:
            assert str(error)
