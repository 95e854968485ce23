"""`judge serve`, `worker`, `submit` and `rejudge` as processes, with real grading."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from click.testing import CliRunner

import judge
from benchmarks.server_faults import trial
from benchmarks.server_rig import CHECKOUT, NO_QUOTAS, SCALE, free_port, rig, wait_for
from judge import sandbox
from judge.cli import cli
from judge.server.directory import claim
from judge.server.queue.worker import IDLE_SECONDS, claim_card
from tests.problems import solution, write_problem
from tests.processes import is_living

RIGHT = SCALE / "submissions" / "accepted" / "right.cu"
WRONG = SCALE / "submissions" / "wrong_answer" / "wrong.cu"


def judge_command(*arguments):
    environment = {"NO_PROXY": "127.0.0.1", "JUDGE_TOKEN": None, "JUDGE_QUEUE": None}
    return CliRunner().invoke(cli, list(map(str, arguments)), env=environment)


def test_one_command_serves_grades_recovers_and_leaves_nothing_behind(tmp_path):
    challenge = shutil.copytree(SCALE, tmp_path / "scale")
    with rig(tmp_path, [challenge]) as site:
        server = site.server("--device=cpu", "--lease=5")
        token = site.sign_up("ada")
        submit = ["submit", "--server", site.url, "--token", token]
        assert site.data.stat().st_mode & 0o777 == 0o700
        assert site.http.get("/", headers={"Host": "rebound.invalid"}).status_code == 400
        assert site.http.post("/login", content=b"x" * 300_000).status_code == 413

        # The report is the one that grading here gives.
        sent = judge_command(*submit, "--json", "scale", WRONG)
        report = json.loads(sent.stdout)
        local = judge.grade(challenge, WRONG, device="cpu", seed=report["seed"])
        assert (sent.exit_code, report) == (1, json.loads(local.to_json()))
        tried = judge_command(*submit, "--example", "--precision=TF32", "scale", RIGHT)
        assert tried.exit_code == 0 and tried.stdout.startswith("provisional")
        assert "precision tf32" in tried.stdout
        unknown = judge_command(*submit, "scales", RIGHT)
        assert unknown.exit_code == 2 and "did you mean 'scale'" in unknown.stderr

        script = tmp_path / "mine.py"
        script.write_text("def solve(x, y, N):\n    y.copy_(3 * x)\n")
        scripted = judge_command(*submit, "--example", "scale", script)
        assert scripted.exit_code == 0 and "mine.py" in scripted.stdout

        # Its worker is started again, and a rejudging has a new seed.
        wait_for(lambda: site.health()["statements_pending"] == 0, "the statement")
        assert "three times" in site.http.get("/api/v1/challenges/scale").json()["statement_html"]
        children = psutil.Process(server.process.pid).children()
        [worker] = [child for child in children if "worker" in child.cmdline()]
        worker.kill()
        assert (
            "Queued 1 submission " in judge_command("rejudge", "--data", site.data, "--all").stdout
        )
        with closing(site.client(token)) as client:
            again = client.wait(1)
            assert again.verdict == "wrong_answer" and again.seed != report["seed"]

            # A worker whose challenge has changed under it declines.
            with (challenge / "challenge.py").open("a") as file:
                file.write("# edited\n")
            number = client.submit("scale", "a.cu", RIGHT.read_bytes()).id
            wait_for(lambda: "declined:" in server.log.read_text(), "the worker to decline")
            wait_for(lambda: not client.status(number).worker_available, "it to withdraw")
            assert (client.status(number).state, client.status(number).failed_attempts) == (
                "queued",
                0,
            )

        family = psutil.Process(server.process.pid).children(recursive=True)
        server.kill()
        wait_for(lambda: not any(map(is_living, family)), "its processes to end")
        assert "Traceback" not in server.log.read_text()


@pytest.mark.long
@pytest.mark.needs("redis-server")
def test_two_workers_share_a_real_redis(tmp_path):
    with rig(tmp_path) as site:
        site.redis()
        server = site.server("--no-worker", "--proxy=127.0.0.1", *NO_QUOTAS)
        forwarded = {"X-Forwarded-For": "192.0.2.7", "X-Forwarded-Proto": "https"}
        assert "; Secure" in site.http.get("/login", headers=forwarded).headers["Set-Cookie"]
        assert "192.0.2.7 GET /login 200" in server.log.read_text()
        workers = [site.worker(name) for name in ("left", "right")]
        site.wait_for_workers(2)
        with closing(site.client(site.sign_up("ada"))) as client:
            numbers = [
                client.submit("scale", f.name, f.read_bytes()).id for f in [RIGHT, WRONG] * 3
            ]
            verdicts = [client.wait(number).verdict for number in numbers]
        assert verdicts == ["provisional", "wrong_answer"] * 3
        assert all("scale, " in worker.log.read_text() for worker in workers)
        workers[0].stop()
        assert workers[0].process.returncode == 0
        wait_for(lambda: site.health()["workers"] == 1, "its goodbye", seconds=15)


@pytest.mark.long
@pytest.mark.needs("redis-server")
def test_a_worker_grades_problems_from_its_own_checkout_of_kernelbench(tmp_path):
    for machine in ("here", "there"):
        write_problem(tmp_path / machine / "level1" / "1_Rectifier.py", "return x.relu()")
    with rig(tmp_path, []) as site:
        site.redis()
        site.server("--no-worker", f"--challenges={tmp_path / 'here'}", *NO_QUOTAS)
        site.worker("remote", f"--challenges={tmp_path / 'there'}")
        with closing(site.client(site.sign_up("ada"))) as client:
            sources = [solution(code).encode() for code in ("return x.clamp(min=0)", "return x")]
            numbers = [client.submit("1_Rectifier", "mine.py", source).id for source in sources]
            reports = [client.wait(number) for number in numbers]
        assert [report.verdict for report in reports] == ["provisional", "wrong_answer"]
        assert all(report.form == "model" and report.suite_check.passed for report in reports)
        wait_for(lambda: "get_init_inputs" in site.http.get("/challenges/1_Rectifier").text, "it")


@pytest.mark.long
@pytest.mark.needs("redis-server")
def test_kills_lose_and_duplicate_nothing(tmp_path):
    tally = trial(tmp_path, submissions=24, kills=4, seed=1)
    assert tally.faults == []
    assert set(tally.kills) == {"redis", "server", "worker-a", "worker-b"}
    assert tally.attempts["graded"] == 24


@pytest.mark.gpu
def test_a_kernel_sent_through_the_api_reaches_the_leaderboard(tmp_path):
    kernel = CHECKOUT / "submissions" / "causal_attention" / "accepted" / "2_tiled.cu"
    waiver = [] if all(layer.present for layer in sandbox.layers()) else ["--allow-uncontained"]
    with rig(tmp_path, ["causal_attention"]) as site:
        server, reports = site.server("--device=gpu", *waiver), []
        board_path = "/challenges/causal_attention/leaderboard"
        with closing(site.client(site.sign_up("ada"))) as client:
            # The second meets a worker that has been idle, and so has prepared its inputs.
            for idle_seconds in (0, 2 * IDLE_SECONDS):
                time.sleep(idle_seconds)
                number = client.submit("causal_attention", kernel.name, kernel.read_bytes()).id
                try:
                    wait_for(lambda n=number: client.status(n).verdict, "the verdict", seconds=90)
                finally:
                    print(server.log.read_text())
                reports.append(report := client.wait(number))
                assert report.verdict == "accepted", report.message
                board = site.http.get(f"/api/v1{board_path}").json()
                print(board)
                best = min(reports, key=lambda each: each.timing.median_ms)
                [rank] = board["ranks"]
                assert (rank["user"], rank["median_ms"]) == ("ada", best.timing.median_ms)
                assert board["baseline_ms"] == best.timing.baseline_ms
                assert board["card"] == best.device
        assert "PyTorch</td>" in site.http.get(board_path).text
        assert "cannot prepare" not in server.log.read_text()


@pytest.fixture
def serve(tmp_path):
    """For a server that must refuse to start."""

    def refusal(*options, data=tmp_path / "data"):
        ended = judge_command(
            "serve", "--port=0", f"--data={data}", f"--challenge={SCALE}", *options
        )
        assert ended.exit_code == 2
        return ended.stderr

    return refusal


def test_nothing_runs_without_containment(serve, monkeypatch, tmp_path):
    monkeypatch.setattr(sandbox, "layers", lambda: (sandbox.Layer("seccomp", False, "install it"),))
    assert "seccomp: install it" in serve()
    (tmp_path / "queue").touch()
    worker = judge_command("worker", f"--queue=sqlite:///{tmp_path}/queue")
    assert worker.exit_code == 2 and "--allow-uncontained" in worker.stderr
    # With the operator's word it gets as far as the next fault.
    assert "a queue is" in serve("--allow-uncontained", "--queue=amqp://127.0.0.1")


def test_a_data_directory_that_submissions_could_read_is_refused(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    monkeypatch.syspath_prepend(tmp_path)
    assert "submissions could read" in serve()


def test_a_data_directory_that_others_can_open_is_refused_and_left_alone(serve, tmp_path):
    shared = tmp_path / "shared"
    (shared / "theirs").mkdir(parents=True)
    shared.chmod(0o755)
    assert "chmod 700" in serve(data=shared)
    assert shared.stat().st_mode & 0o777 == 0o755


def test_a_second_server_is_refused(serve, tmp_path):
    with claim(tmp_path / "data"):
        assert "another server" in serve()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in serve(f"--port={taken.getsockname()[1]}")


def test_options_that_could_never_work_are_refused(serve, monkeypatch, tmp_path):
    # The queue's address is bad too, so that no server starts if a check is missing.
    assert "--host is empty" in serve("--no-worker", "--host=", "--queue=none")
    assert "anyone" in serve("--no-worker", "--invitation-code= ", "--queue=none")
    assert "--proxy" in serve("--no-worker", "--proxy=localhost", "--queue=none")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    ended = judge_command(
        "serve", "--port=0", f"--data={tmp_path}/d", "--device=gpu", "--queue=none"
    )
    assert ended.exit_code == 3 and "no GPU was found" in ended.stderr


def test_a_card_has_one_worker_at_a_time(tmp_path):
    card = f"{os.getpid()}-{tmp_path.name}"
    with claim_card(card), claim_card(f"{card}-b"), pytest.raises(judge.BadInput, match="another"):
        claim_card(card)
    claim_card(card).close()


@pytest.mark.parametrize("queue", ["127.0.0.1", "redis://127.0.0.1:x", "redis://127.0.0.1?what=1"])
def test_a_bad_queue_address_is_explained(serve, queue):
    assert "a queue is" in serve("--no-worker", f"--queue={queue}")


def test_the_clients_explain_what_is_missing(tmp_path):
    nobody = f"http://127.0.0.1:{free_port()}"
    for arguments, code, cause in [
        (["submit", "--server", nobody, "scale", RIGHT], 2, "JUDGE_TOKEN"),
        (["submit", "--server", "127.0.0.1", "--token=t", "scale", RIGHT], 2, "address"),
        (["submit", "--server", nobody, "--token=é", "scale", RIGHT], 2, "not an API token"),
        (["submit", "--server", nobody, "--token=t", "scale", tmp_path], 2, "cannot read"),
        (["submit", "--server", nobody, "--token=t", "scale", RIGHT], 3, "cannot reach"),
        (["submit", "--server=http://127.0.0.1:99999", "--token=t", "scale", RIGHT], 2, "address"),
        (["submit", "--server", f"{nobody}/\udcff", "--token=t", "scale", RIGHT], 2, "address"),
        (["submit", "--server", nobody, "--token=t", "--card=\udcff", "scale", RIGHT], 2, "UTF-8"),
        (["worker", f"--queue=sqlite:///{tmp_path}/mistyped"], 2, "there is no queue"),
        (["rejudge", "--data", tmp_path], 2, "no server is running"),
        (["results", "--data", tmp_path], 2, "no server is running"),
    ]:
        ended = judge_command(*arguments)
        assert ended.exit_code == code and cause in ended.stderr


def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    nobody = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("all_proxy", f"gopher://{nobody}")
    ended = judge_command("submit", f"--server=http://{nobody}", "--token=t", "scale", RIGHT)
    assert ended.exit_code == 2 and "cannot use the proxy" in ended.stderr


def test_each_side_imports_only_its_own():
    def imported(code):
        script = f"import sys; {code}; print(*sys.modules)"
        ran = subprocess.run(
            [sys.executable, "-c", script], cwd=CHECKOUT, capture_output=True, check=True
        )
        return set(ran.stdout.decode().split())

    commands = (
        "from judge.cli import run, serve, worker, submit, rejudge, results, reset_password; "
        "import judge.grading.session"
    )
    servers = {"flask", "sqlalchemy", "alembic", "huey", "redis", "httpx", "waitress"}
    assert not imported(commands) & servers
    assert "torch" not in imported("import judge.server.serve")
