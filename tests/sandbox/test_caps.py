import os
from pathlib import Path

import pytest

from judge.sandbox import Cap, Policy, run
from judge.sandbox.warden import kernel

MIB = 1 << 20
HOLD = "\ntime.sleep(60)"
either = pytest.mark.parametrize("layer_set", ["all", "none"])

WAYS_TO_TAKE_80_MIB = {
    "heap": "held = b'x' * (80 << 20)",
    "shared_mapping": "held = mmap.mmap(-1, 80 << 20); held[::4096] = bytes(80 << 8)",
    "memfd": "fd = os.memfd_create('x')\nfor _ in range(80): os.write(fd, bytes(1 << 20))",
    "file": "file = open('x', 'wb')\nfor _ in range(80): file.write(bytes(1 << 20))",
    "children": "os.fork(); os.fork(); held = b'x' * (20 << 20)",
    "after_the_first_thread_ends": (
        "import _thread, ctypes\n"
        "def take(): time.sleep(0.1); held = b'x' * (80 << 20); time.sleep(60)\n"
        "_thread.start_new_thread(take, ())\n"
        "ctypes.CDLL(None).syscall({'x86_64': 60, 'aarch64': 93}[os.uname().machine], 0)"
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_TAKE_80_MIB)
def test_memory_is_capped_however_it_is_taken(python, way):
    confined = python(WAYS_TO_TAKE_80_MIB[way] + HOLD, memory_bytes=64 * MIB)
    assert confined.wait() == -9
    assert confined.exceeded is Cap.MEMORY


@pytest.mark.parametrize(
    "code",
    [
        "file = open('/dev/shm/x', 'wb')\nfor _ in range(80): file.write(bytes(1 << 20))",
        "import ctypes\nc = ctypes.CDLL(None)\nc.shmat.restype = ctypes.c_void_p\n"
        "for _ in range(8):\n"
        "    at = c.shmat(c.shmget(0, 10 << 20, 0o600), None, 0)\n"
        "    ctypes.memset(at, 1, 10 << 20)\n"
        "    c.shmdt(ctypes.c_void_p(at))",
    ],
    ids=["dev_shm", "system_v"],
)
def test_memory_left_in_its_namespaces_counts(python, code):
    confined = python(code + HOLD, "all", memory_bytes=64 * MIB)
    confined.wait()
    assert confined.exceeded is Cap.MEMORY


def test_shared_pages_count_once_and_reserved_ones_not_at_all(python):
    code = """
        reserved = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0)
        fd = os.memfd_create("x")
        os.ftruncate(fd, 30 << 20)
        shared = mmap.mmap(fd, 30 << 20)
        private = b"x" * (30 << 20)
        os.fork()
        shared[::4096] = bytes(30 << 8)
        time.sleep(0.7)
    """
    confined = python(code, memory_bytes=80 * MIB)
    assert (confined.wait(), confined.exceeded) == (0, None)


def test_the_memory_cap_can_be_changed(python):
    reader, writer = os.pipe()
    code = f"os.read({reader}, 1); held = b'x' * (48 << 20); time.sleep(0.6); print('held')"
    confined = python(code + HOLD, pass_fds=[reader], memory_bytes=32 * MIB)
    confined.limit_memory(128 * MIB)
    os.write(writer, b"x")
    while "held" not in confined.output:
        assert confined.wait(0.05) is None
    confined.limit_memory(32 * MIB)
    confined.wait()
    assert confined.exceeded is Cap.MEMORY
    os.close(reader)
    os.close(writer)


@either
@pytest.mark.parametrize(("count", "exceeded"), [(7, None), (8, Cap.PROCESSES)])
def test_processes_are_capped(python, layer_set, count, exceeded):
    code = f"all(os.fork() for _ in range({count})); time.sleep({60 if exceeded else 0.2})"
    confined = python(code, layer_set, processes=8)
    confined.wait()
    assert confined.exceeded is exceeded


@pytest.mark.skipif(kernel.version() < (6, 14), reason="namespaces have no pid_max of their own")
def test_the_kernel_bounds_forks_between_two_looks(python):
    setting = Path("/proc/sys/kernel/pid_max")
    before = setting.read_text()
    confined = python(f"print(open('{setting}').read(), end='')", "all", threads=100)
    assert (confined.wait(), confined.output) == (0, "500\n")
    assert setting.read_text() == before


def test_threads_are_capped(python):
    code = "import _thread\nfor _ in range(20): _thread.start_new_thread(time.sleep, (60,))"
    confined = python(code + HOLD, threads=16)
    confined.wait()
    assert confined.exceeded is Cap.PROCESSES


@pytest.mark.parametrize(
    "script",
    [
        "exec head -c 2M /dev/zero > one",
        "head -c 2M /dev/zero > one; exit 1",
        "for n in 1 2 3 4; do head -c 400K /dev/zero > $n; done; sleep 60",
        'for n in 3 4 5; do eval "exec $n> $n"; rm $n; head -c 400K /dev/zero >&$n; done; sleep 60',
        "touch $(seq 101); sleep 60",
    ],
    ids=["one_file", "in_a_child", "together", "deleted", "too_many"],
)
def test_files_are_capped(workdir, script):
    policy = Policy(workdir, disk_bytes=MIB, files=100)
    assert run(["sh", "-c", script], policy, 30).exceeded is Cap.FILE_SIZE
    assert all(path.stat().st_size <= MIB for path in workdir.iterdir())


def test_time_is_capped(workdir):
    finished = run(["sh", "-c", "trap '' TERM; echo begun; sleep 60"], Policy(workdir), 0.5)
    assert (finished.returncode, finished.output, finished.exceeded) == (-9, "begun\n", Cap.TIME)


def test_output_is_capped_and_never_blocks(workdir):
    finished = run(["sh", "-c", "yes | head -c 3000000"], Policy(workdir, output_bytes=10), 60)
    assert finished.returncode == 0
    assert finished.output == "y\n" * 5 + "\n[2,999,990 more bytes were dropped]\n"


def test_memory_counts_in_a_program_that_cannot_be_inspected(python):
    code = """
        with open(os.open("dd", os.O_CREAT | os.O_WRONLY, 0o111), "wb") as copy:
            copy.write(open("/bin/dd", "rb").read())
        os.execv("dd", ["dd", "if=/dev/zero", "of=/dev/null", "bs=80M"])
    """
    confined = python(code, "none", memory_bytes=64 * MIB)
    confined.wait()
    assert confined.exceeded is Cap.MEMORY
