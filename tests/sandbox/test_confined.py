"""What a command needs still works inside."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import judge
from judge.records.errors import JudgeError
from judge.sandbox import Policy, python_command, python_policy, run, spawn

layer_sets = pytest.mark.parametrize("layer_set", ["all", "no_pid_namespace", "no_namespaces"])


def test_a_missing_layer_is_reported_with_its_fix(workdir, all_but, tmp_path, monkeypatch):
    """The sandbox itself is a machine that forbids namespaces."""
    (tmp_path / "ask.py").write_text(
        "from judge.sandbox import layers\n"
        "for layer in layers(): print(layer.name, layer.present, layer.fix)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    output = run(python_command("ask"), python_policy(workdir), 60, _without=all_but("all")).output
    assert "network namespace False allow unprivileged user namespaces" in output
    assert "mount namespace False" in output
    assert "PID namespace False" in output


@pytest.mark.parametrize(
    ("script", "returncode"),
    [("exit 0", 0), ("exit 139", 139), ("kill -SEGV $$", -signal.SIGSEGV), ("kill -HUP $$", -1)],
)
def test_the_return_code_is_the_commands_own(workdir, script, returncode):
    finished = run(["sh", "-c", script], Policy(workdir), 60)
    assert (finished.returncode, finished.exceeded) == (returncode, None)
    assert list(workdir.iterdir()) == []


def test_what_it_prints_is_never_a_report(workdir):
    script = r"printf 'exceeded memory\n\377\n' >&2; echo ended 0; exit 3"
    finished = run(["sh", "-c", script], Policy(workdir), 60)
    assert (finished.returncode, finished.exceeded) == (3, None)
    assert finished.output == "exceeded memory\n\N{REPLACEMENT CHARACTER}\nended 0\n"


def test_a_failure_to_start_is_the_judges_fault(workdir):
    with pytest.raises(JudgeError, match=r"no-such-tool.*No such file"):
        spawn(["no-such-tool"], Policy(workdir))
    with pytest.raises(JudgeError, match="gone"):
        spawn(["true"], Policy(workdir / "gone"))


def test_waiting_kills_nothing(workdir):
    with spawn(["sleep", "60"], Policy(workdir)) as confined:
        assert confined.wait(0.05) is None
        assert [psutil.Process(pid).name() for pid in confined.pids()] == ["sleep"]
    assert (confined.poll(), confined.exceeded) == (-9, None)


def test_commands_outlive_the_threads_that_started_them(workdir):
    descriptors = psutil.Process().num_fds()
    with ThreadPoolExecutor(3) as pool:
        scripts = [f"sleep 0.3; echo {n}" for n in range(3)]
        started = list(pool.map(lambda text: spawn(["sh", "-c", text], Policy(workdir)), scripts))
    assert [(each.wait(), each.output) for each in started] == [(0, f"{n}\n") for n in range(3)]
    assert psutil.Process().num_fds() <= descriptors


@layer_sets
def test_descriptors_cross_a_socket_which_closes_with_the_command(python, layer_set):
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    code = f"""
        import socket
        channel = socket.socket(fileno={theirs.fileno()})
        _, (fd,), _, _ = socket.recv_fds(channel, 1, 1)
        mmap.mmap(fd, 4)[:] = b"done"
        channel.close()
        time.sleep(60)
    """
    with ours, os.fdopen(os.memfd_create("buffer"), "r+b") as buffer:
        with theirs:
            confined = python(code, layer_set, pass_fds=[theirs.fileno()])
        buffer.truncate(4)
        socket.send_fds(ours, [b"x"], [buffer.fileno()])
        assert ours.recv(1) == b""
        assert buffer.read() == b"done", confined.output


@layer_sets
def test_the_calls_that_the_cuda_driver_makes(python, layer_set):
    code = """
        import _thread, socket
        def name_thread():
            open(f"/proc/self/task/{_thread.get_native_id()}/comm", "w").write("cuda")
            os.eventfd_write(event, 1)
        event = os.eventfd(0)
        _thread.start_new_thread(name_thread, ())
        os.eventfd_read(event)
        for name in "self/maps self/status cpuinfo devices meminfo sys/vm/mmap_min_addr".split():
            open(f"/proc/{name}").read()
        os.stat("/proc/self/ns/pid")
        open("/sys/devices/system/cpu/online").read()
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        listener.bind(f"\\0{os.getcwd()[-80:]}")
        listener.listen()
        assert socket.socket(socket.AF_UNIX).connect_ex("control") == 2
    """
    confined = python(code, layer_set, gpu=True)
    assert (confined.wait(), confined.output) == (0, "")


def test_a_profiler_reaches_its_child(python):
    code = """
        import socket
        os.mkfifo("/tmp/fifo")
        os.symlink("/tmp/fifo", "link")
        for family, address in (socket.AF_UNIX, "/tmp/socket"), (socket.AF_INET, ("127.0.0.1", 0)):
            listener = socket.create_server(address, family=family)
            if os.fork() == 0:
                client = socket.socket(family)
                client.connect(listener.getsockname())
                client.send(open("/proc/self/comm", "r+b").read(6))
                os._exit(0)
            print(listener.accept()[0].recv(6).decode())
    """
    confined = python(code, "all", profiler=True)
    assert (confined.wait(), confined.output) == (0, "python\npython\n")


@layer_sets
def test_links_and_odd_names_lead_where_they_do_outside(layer_set, all_but, tmp_path):
    for name in ("real/жи знь/deep", "cache/entry", "cache/other"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "file").write_text(name)
    (tmp_path / "alias").symlink_to("real/../real/жи знь")
    (tmp_path / "work").symlink_to(tmp_path / "cache" / "other")
    readable = (tmp_path / "alias" / "deep", tmp_path / "cache" / "entry", tmp_path / "absent")
    policy = Policy(tmp_path / "work", readable, hidden=(tmp_path / "cache",))
    script = 'cat "$0"/alias/deep/file "$0"/cache/entry/file > "$0"/work/out'
    finished = run(["sh", "-c", script, tmp_path], policy, 60, _without=all_but(layer_set))
    assert finished.output == ""
    assert (tmp_path / "work" / "out").read_text() == "real/жи знь/deepcache/entry"


@layer_sets
def test_a_module_of_the_judge_runs(layer_set, all_but, workdir):
    argv = python_command("judge.sandbox.policy")
    finished = run(argv, python_policy(workdir), 60, _without=all_but(layer_set))
    assert finished.returncode == 0, finished.output


def test_arguments_and_pythonpath_reach_the_module(workdir, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "echo.py").write_text("import sys, yaml\nprint(__name__, sys.argv[1:])")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    finished = run(python_command("echo", "a b", "-c"), python_policy(workdir), 60)
    assert finished.output == "__main__ ['a b', '-c']\n"


@pytest.mark.parametrize("layer_set", ["all", "no_namespaces"])
def test_the_catalogue_is_hidden_even_in_a_readable_checkout(layer_set, all_but, workdir):
    checkout = Path(judge.__file__).parents[1]
    hidden = [next(checkout.glob(f"{name}/**/*.*")) for name in ("challenges", "reference")]
    code = """if True:
        import sys
        for path in sys.argv[1:]:
            try: print(bool(open(path, "rb")))
            except OSError: print(False)
    """
    argv = [sys.executable, "-S", "-c", code, checkout / "pyproject.toml", *hidden]
    policy = python_policy(workdir, readable=[checkout])
    assert run(argv, policy, 60, _without=all_but(layer_set)).output == "True\nFalse\nFalse\n"
