import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.server_rig import CHECKOUT, PASSWORD
from judge.server.limits import LOGINS_PER_NAME, MAX_SOURCE_BYTES, Quotas, Refusal
from judge.server.web.rates import RateLimit


def credentials(desk, path, name="ada", password=PASSWORD, address="127.0.0.1"):
    document = {"name": name, "password": password}
    return desk.http.post(f"/api/v1/{path}", json=document, environ_base={"REMOTE_ADDR": address})


def test_the_manual_lists_every_route(desk):
    routes = {
        f"{method} {re.sub('<.*:number>', 'ID', rule.rule).replace('<name>', 'NAME')}"
        for rule in desk.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.endpoint.startswith(("api.", "operator."))
    }
    manual = (CHECKOUT / "docs" / "api.md").read_text()
    assert routes == set(re.findall(r"^\| `((?:GET|POST|DELETE) [^`]+)`", manual, re.MULTILINE))


def test_a_challenge_comes_with_its_starters(desk):
    names = [entry["name"] for entry in desk.http.get("/api/v1/challenges").json]
    assert names == ["scale", "causal_attention"]
    challenge = desk.http.get("/api/v1/challenges/Causal-Attention").json
    assert "/* judge" in challenge["starters"]["plan"]
    assert challenge["signature"] in " ".join(challenge["starters"]["solve"].split())
    missing = desk.http.get("/api/v1/challenges/casual_attention")
    assert missing.status_code == 404 and "did you mean 'causal_attention'" in missing.json["error"]


def test_a_token_works_until_it_is_revoked(desk):
    ada = desk.person()
    other = {"Authorization": f"Bearer {credentials(desk, 'tokens', ' ADA ').json['token']}"}
    assert desk.http.delete("/api/v1/tokens/current", headers=ada.headers).status_code == 204
    assert ada.get("submissions").status_code == 401
    assert desk.http.get("/api/v1/submissions", headers=other).status_code == 200
    for headers in ({}, {"Authorization": "Bearer"}, {"Authorization": "Basic é"}):
        assert desk.http.get("/api/v1/submissions", headers=headers).status_code == 401


def test_neither_passwords_nor_tokens_are_stored(desk):
    token = desk.person().headers["Authorization"].split()[1]
    stored = b"".join(file.read_bytes() for file in desk.folder.glob("judge.sqlite*"))
    assert b"scrypt:" in stored and PASSWORD.encode() not in stored and token.encode() not in stored


@pytest.mark.parametrize(
    ("name", "password", "status"),
    [
        ("ADA", PASSWORD, 409),
        ("PyTorch", PASSWORD, 409),
        ("аda", PASSWORD, 400),
        ("<b>", PASSWORD, 400),
        ("", PASSWORD, 400),
        ("a" * 33, PASSWORD, 400),
        ("bob", "short", 400),
        ("bob", "x" * 257, 400),
        ("bob", 12345678, 400),
        ("bob", "lone \udc80 surrogate", 400),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_bad_sign_ups_are_explained(desk, name, password, status):
    desk.person()
    response = credentials(desk, "users", name, password)
    assert response.status_code == status and response.json["error"]


def test_a_password_is_the_same_however_its_accents_are_composed(desk):
    credentials(desk, "users", password="mot de passé")
    assert credentials(desk, "tokens", password="mot de passe\u0301").status_code == 201
    assert credentials(desk, "tokens", password="mot de passe").status_code == 401


def test_another_sites_form_cannot_sign_up(desk):
    body = f'{{"name": "ada", "password": "{PASSWORD}"}}'
    assert desk.http.post("/api/v1/users", data=body, content_type="text/plain").status_code == 415


def test_guesses_are_limited_by_name_and_by_address(desk):
    desk.person()
    desk.start(Quotas(logins_per_minute=3))
    for index in range(LOGINS_PER_NAME):
        assert credentials(desk, "tokens", "Ada", "wrong", f"192.0.2.{index}").status_code == 401
    refused = credentials(desk, "tokens")
    assert refused.status_code == 429 and 0 < int(refused.headers["Retry-After"]) <= 60
    tries = [credentials(desk, "tokens", f"n{i}", address=f"2001:db8::{i}") for i in range(4)]
    assert [response.status_code for response in tries] == [401, 401, 401, 429]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 40)), max_size=40))
def test_a_rate_limit_admits_exactly_its_rate(events):
    now, admitted = 0, []
    limit = RateLimit(3, "tries", lambda: now)
    for key, wait in events:
        now += wait
        if sum(k == key and now - at < 60 for k, at in admitted) < 3:
            limit.count(key)
            admitted.append((key, now))
        else:
            with pytest.raises(Refusal):
                limit.count(key)


@pytest.mark.parametrize("quotas", [Quotas(submissions_per_minute=5), Quotas(unfinished=5)])
def test_submissions_are_limited_exactly_even_when_sent_at_once(desk, quotas):
    desk.start(quotas)
    ada, bob = desk.person(), desk.person("bob")
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: ada.post(), range(12)))
    assert sorted(response.status_code for response in responses) == [201] * 5 + [429] * 7
    desk.start(quotas)
    assert int(ada.post().headers["Retry-After"]) > 0
    assert bob.post().status_code == 201


def test_the_size_limit_is_exact(desk):
    ada = desk.person()
    assert ada.post(b"/" * MAX_SOURCE_BYTES).status_code == 201
    refused = ada.post(b"/" * (MAX_SOURCE_BYTES + 1))
    assert refused.status_code == 413 and "256 KiB" in refused.json["error"]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({"source": b" \n"}, "empty"),
        ({"source": b"\x7fELF\0"}, "binary"),
        ({"source": "// hi".encode("utf-16")}, "UTF-16"),
        ({"mode": "fast"}, "run or submit"),
        ({"precision": "fp8"}, "float32, tf32, float16 or bfloat16"),
        ({"file": "../a.cu"}, "slash"),
        ({"file": "a" * 101}, "100"),
        ({"key": "k" * 101}, "100"),
    ],
)
def test_bad_submissions_are_explained_and_not_stored(desk, sent, cause):
    ada = desk.person()
    refused = ada.post(**sent)
    assert refused.status_code == 400 and cause in refused.json["error"]
    assert ada.get("submissions").json == []


def test_a_source_wrapped_in_json_or_a_form_is_explained(desk):
    path, headers = "/api/v1/challenges/scale/submissions", desk.person().headers
    for kind in ("application/json", "multipart/form-data; boundary=b"):
        refused = desk.http.post(path, data='{"source": "//"}', content_type=kind, headers=headers)
        assert refused.status_code == 400 and "the file itself" in refused.json["error"]


def test_a_request_sent_again_makes_no_second_submission(desk):
    desk.start(Quotas(submissions_per_minute=1))
    ada, bob = desk.person(), desk.person("bob")
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(lambda _: ada.post(key="k"), range(4)))
    assert sorted((r.status_code, r.json["id"]) for r in responses) == [(200, 1)] * 3 + [(201, 1)]
    assert ada.post(b"// another", key="k").status_code == 409
    assert bob.post(key="k").json["id"] == 2


def test_a_submission_is_its_owners_alone(desk):
    ada, bob = desk.person(), desk.person("bob")
    source = b"\xef\xbb\xbf// <html> caf\xe9\r\n"
    number = ada.submit(source)
    own = ada.get(f"submissions/{number}/source")
    assert (own.data, own.mimetype) == (source, "text/plain")
    assert bob.get("submissions").json == []
    for path in (f"submissions/{number}", f"submissions/{number}/source"):
        assert bob.get(path).status_code == 404
        assert desk.http.get(f"/api/v1/{path}").status_code == 401
    for path in (f"/submissions/{number}", f"/submissions/{number}/result"):
        assert desk.browser("bob").get(path).status_code == 404
        assert desk.browser().get(path).location.startswith("/login")


def test_history_comes_in_pages(desk):
    ada = desk.person()
    for _ in range(52):
        ada.submit()
    other = ada.submit(challenge="causal_attention")
    page = ada.get("submissions?challenge=scale").json
    assert [entry["id"] for entry in page] == list(range(52, 2, -1))
    assert [entry["id"] for entry in ada.get("submissions?before=3").json] == [2, 1]
    assert ada.get("submissions").json[0]["id"] == other


def test_no_argument_makes_the_server_fail(desk):
    ada = desk.person()
    ada.submit()
    desk.peer().grade()
    browser = desk.browser("ada")
    paths = ["/submissions/", "/submissions?before=", "/challenges/", "/login?next="]
    paths += [f"/challenges/scale/leaderboard?{name}=" for name in ("page", "card", "precision")]
    paths += [f"/submissions?{name}=" for name in ("after", "verdict", "mode")]

    @settings(max_examples=150)
    @given(
        st.sampled_from(["", "/api/v1"]),
        st.sampled_from(paths),
        st.text(max_size=8)
        | st.integers(-1, 2**70).map(str)
        | st.sampled_from(["%00", "%ff", "²"]),
    )
    def check(prefix, path, value):
        assert browser.get(prefix + path + value).status_code < 500

    check()
