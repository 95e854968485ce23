"""The JSON API. docs/api.md is its manual."""

import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

import msgspec
from flask import Blueprint, Response, request, url_for

from judge.challenge.manifest import Manifest
from judge.forms.submission import Submission
from judge.forms.table import default_starter, form_of
from judge.records.errors import BadInput
from judge.records.precision import Precision
from judge.records.version import VERSION
from judge.server.challenges import Offered
from judge.server.limits import MAX_FILE_NAME, Refusal
from judge.server.store import accounts, jobs, submissions
from judge.server.store.database import Unavailable
from judge.server.store.models import Mode, TokenKind
from judge.server.web import views
from judge.server.web.login import bearer, caller
from judge.server.web.site import ID, choice_argument, password_guard, site

blueprint = Blueprint("api", __name__)

V1 = "/api/v1"
MAX_KEY = 100
STALL_SECONDS = 15
"""The dispatcher steps 20 times a second, and gives up on a silent queue within 10 s."""

Body = TypeVar("Body")


@dataclass(frozen=True)
class Credentials:
    name: str
    password: str
    label: str = ""
    invitation: str = ""


def answer(document: object, status: int = HTTPStatus.OK) -> Response:
    # msgspec encodes str itself, but no subclass such as Markup.
    body = msgspec.json.encode(document, enc_hook=str.__str__)
    return Response(body + b"\n", status, mimetype="application/json")


def json_body(kind: type[Body]) -> Body:
    # No other site's form can send this content type.
    if not request.is_json:
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send Content-Type: application/json.")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (ValueError, RecursionError) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The JSON is wrong: {error}") from None


@blueprint.post(f"{V1}/users")
def sign_up() -> Response:
    given = json_body(Credentials)
    password_guard().count()
    site().admission.check(given.invitation)
    token = accounts.sign_up(
        site().database, given.name, given.password, TokenKind.API, given.label
    )
    return answer({"token": token}, HTTPStatus.CREATED)


@blueprint.post(f"{V1}/tokens")
def new_token() -> Response:
    given = json_body(Credentials)
    password_guard().count(given.name)
    token = accounts.log_in(site().database, given.name, given.password, TokenKind.API, given.label)
    return answer({"token": token}, HTTPStatus.CREATED)


@blueprint.delete(f"{V1}/tokens/current")
def revoke_token() -> Response:
    who = caller()
    with site().database.write() as db:
        accounts.revoke_token(db, who.user_id, who.token_id)
    return Response(status=HTTPStatus.NO_CONTENT)


def _described(offered: Offered) -> dict[str, object]:
    manifest = offered.manifest
    return {
        "name": manifest.name,
        "title": manifest.title,
        "difficulty": manifest.difficulty,
        "topic": manifest.topic or None,
        "order": manifest.order,
        "hash": offered.hash,
        "cards": site().dispatcher.roster.cards(manifest.name),
    }


@blueprint.get(f"{V1}/challenges")
def challenges() -> Response:
    return answer([_described(offered) for offered in site().challenges.values()])


@blueprint.get(f"{V1}/challenges/<name>")
def challenge(name: str) -> Response:
    offered = site().challenge(name)
    statement = site().statements.get(offered.manifest.name)
    return answer(
        {
            **_described(offered),
            "signature": offered.manifest.signature.declaration,
            "starters": offered.starters,
            "statement_html": statement,
        }
    )


@blueprint.get(f"{V1}/challenges/<name>/leaderboard")
def leaderboard(name: str) -> Response:
    viewer = caller().user_id if bearer() else None
    return answer(views.leaderboard(site().challenge(name), viewer))


@blueprint.post(f"{V1}/challenges/<name>/submissions")
def submit(name: str) -> Response:
    # Read before the CSRF check, which would otherwise consume a body labelled as a form.
    source = request.get_data()
    who = caller()
    upload = _upload(site().challenge(name).manifest, source)
    with site().database.write() as db:
        repeat = submissions.find_repeat(db, who.user_id, upload)
        cards = site().dispatcher.roster.cards(upload.challenge)
        if not repeat and upload.card and upload.card not in cards:
            message = f"No worker has that card; there is {', '.join(cards) or 'no GPU'}."
            raise Refusal(HTTPStatus.BAD_REQUEST, message)
        entry = repeat or submissions.add(db, who.user_id, upload, site().quotas)
        document = views.detail(db, entry)
    site().dispatcher.notify()
    response = answer(document, HTTPStatus.OK if repeat else HTTPStatus.CREATED)
    response.location = url_for(".submission", number=entry.id)
    return response


def _upload(manifest: Manifest, source: bytes) -> submissions.Upload:
    file = request.args.get("file") or default_starter(manifest).file_name(manifest.name)
    mode = choice_argument("mode", Mode) or Mode.SUBMIT
    precision = choice_argument("precision", Precision) or Precision.FLOAT32
    key = request.headers.get("Idempotency-Key") or None
    try:
        if request.is_json or request.mimetype == "multipart/form-data":
            raise BadInput("Send the file itself as the body, as curl --data-binary @FILE does.")
        if len(file) > MAX_FILE_NAME or "/" in file:
            raise BadInput(f"A file name has at most {MAX_FILE_NAME} characters, and no slash.")
        if key and len(key) > MAX_KEY:
            raise BadInput(f"An Idempotency-Key has at most {MAX_KEY} characters.")
        read = Submission.from_bytes(source, file)
    except BadInput as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
    card = request.args.get("card") or None
    form = form_of(read, manifest).name
    return submissions.Upload(manifest.name, mode, read.name, form, source, precision, card, key)


@blueprint.get(f"{V1}/submissions")
def history() -> Response:
    selection = views.selection(caller().user_id, request.args.get("challenge"))
    with site().database.read() as db:
        return answer(views.history_page(db, selection))


@blueprint.get(f"{V1}/submissions/<{ID}:number>")
def submission(number: int) -> Response:
    return answer(views.own_submission(caller().user_id, number))


@blueprint.post(f"{V1}/submissions/<{ID}:number>/cancel")
def cancel(number: int) -> Response:
    return answer(views.cancel(caller().user_id, number))


@blueprint.get(f"{V1}/submissions/<{ID}:number>/source")
def source(number: int) -> Response:
    who = caller()
    with site().database.read() as db:
        entry = submissions.owned(db, who.user_id, number)
        return Response(submissions.source(db, entry.id), mimetype="text/plain")


@blueprint.get(f"{V1}/workers")
def workers() -> Response:
    return answer(views.fleet())


@blueprint.get("/health")
def health() -> Response:
    problem, roster = site().database.problem(), site().dispatcher.roster
    depth = dict.fromkeys(("waiting", "running"))
    try:
        with site().database.read() as db:
            depth = vars(jobs.depth(db))
    except Unavailable as error:
        problem = problem or f"the database cannot be read: {error.cause}"
    problems = [problem] if problem else []
    if not roster.queue_reachable:
        problems.append("the queue cannot be reached")
    if time.monotonic() - roster.taken > STALL_SECONDS:
        problems.append("dispatching has stalled")
    document = {
        "ok": not problems,
        "problems": problems,
        "version": VERSION,
        "workers": len(roster.responding),
        **depth,
        "statements_pending": len(site().statements.pending),
    }
    return answer(document, HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK)
