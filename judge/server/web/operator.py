"""The part of the API that the operator's commands call, with the key in the data directory."""

import hmac
import logging
from dataclasses import dataclass
from http import HTTPStatus

from flask import Blueprint, Response, request

from judge.server.challenges import versions
from judge.server.limits import Refusal
from judge.server.records import NewPassword, RejudgeRequest
from judge.server.store import accounts, results, submissions
from judge.server.web.api import V1, answer, json_body
from judge.server.web.login import bearer
from judge.server.web.site import MAX_NUMBER, site

log = logging.getLogger(__name__)
blueprint = Blueprint("operator", __name__, url_prefix=V1)

MAX_REJUDGED_BY_ID = 1000


@dataclass(frozen=True)
class Named:
    name: str


@blueprint.before_request
def _require_key() -> None:
    if not hmac.compare_digest(bearer().encode(), site().operator_key.encode()):
        raise Refusal(HTTPStatus.FORBIDDEN, "Only the operator may do this.")


def _chosen(names: tuple[str, ...]) -> dict[str, str]:
    """The versions of these challenges, or else of all."""
    offered = map(site().challenge, names)
    return versions({each.manifest.name: each for each in offered}) or site().versions


@blueprint.post("/rejudge")
def rejudge() -> Response:
    asked = json_body(RejudgeRequest)
    numbers = asked.submissions
    if len(numbers) > MAX_REJUDGED_BY_ID or not all(0 < n <= MAX_NUMBER for n in numbers):
        message = f"Name at most {MAX_REJUDGED_BY_ID} submissions, each by its number."
        raise Refusal(HTTPStatus.BAD_REQUEST, message)
    chosen, roster = _chosen(asked.challenges), site().dispatcher.roster
    with site().database.write() as db:
        queued = submissions.rejudge(db, chosen, numbers, asked.everything, asked.any_card)
        if asked.any_card:
            live = {
                name: [card for card in roster.cards(name) if roster.can_grade(name, card)]
                for name in chosen
            }
            queued += submissions.free_from_cards(db, live, numbers)
    site().dispatcher.notify()
    log.info("the operator queued %d submissions for rejudging", queued)
    return answer({"queued": queued})


@blueprint.post("/password-resets")
def reset_password() -> Response:
    new = NewPassword(*accounts.reset_password(site().database, json_body(Named).name))
    log.info("the operator reset the password of %s", new.name)
    return answer(new)


@blueprint.get("/results")
def best_results() -> Response:
    chosen = _chosen(tuple(request.args.getlist("challenge")))
    with site().database.read() as db:
        return answer(results.best_results(db, chosen))
