"""The catalogue, challenges, submissions, leaderboards and workers, as pages."""

from http import HTTPStatus

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user, login_required

from judge.challenge.topics import by_topic
from judge.server.store import results, submissions
from judge.server.store.history import goes_on
from judge.server.web import views
from judge.server.web.login import caller, visitor
from judge.server.web.site import ID, number_argument, site

blueprint = Blueprint("pages", __name__)


@blueprint.get("/")
def catalogue() -> str:
    standings = {}
    if who := visitor():
        with site().database.read() as db:
            standings = results.standings(db, who.user_id, site().versions)
    manifests = [offered.manifest for offered in site().challenges.values()]
    return render_template(
        "catalogue.html", topics=by_topic(manifests), total=len(manifests), standings=standings
    )


@blueprint.get("/challenges/<name>")
def challenge(name: str) -> str:
    offered = site().challenge(name)
    return render_template(
        "challenge.html",
        manifest=offered.manifest,
        statement=statement_panel(name),
        starters=offered.starters,
        cards=site().dispatcher.roster.cards(offered.manifest.name),
    )


@blueprint.get("/challenges/<name>/statement")
def statement_panel(name: str) -> str:
    manifest, statements = site().challenge(name).manifest, site().statements
    # In this order, a statement that is finished in between is not taken for a failure.
    pending = manifest.name in statements.pending
    html = statements.get(manifest.name)
    return render_template("statement_panel.html", manifest=manifest, html=html, pending=pending)


@blueprint.get("/challenges/<name>/leaderboard")
def leaderboard(name: str) -> ResponseReturnValue:
    offered, who = site().challenge(name), visitor()
    board = views.leaderboard(offered, who.user_id if who else None, personal=True)
    if board.page > board.pages > 0:
        card, precision, last = board.card, board.precision, board.pages
        return redirect(
            url_for(".leaderboard", name=name, card=card, precision=precision, page=last)
        )
    return render_template("leaderboard.html", manifest=offered.manifest, board=board)


@blueprint.get("/challenges/<name>/submissions")
@blueprint.get("/submissions")
@login_required
def history(name: str | None = None) -> str:
    manifest = site().challenge(name).manifest if name else None
    return _history("history.html", name, manifest=manifest)


@blueprint.get("/challenges/<name>/submissions/table")
@blueprint.get("/submissions/table")
@login_required
def history_panel(name: str | None = None) -> str:
    return _history("history_panel.html", name)


def _history(template: str, name: str | None, **shown: object) -> str:
    selection = views.selection(current_user.identity.user_id, name)
    with site().database.read() as db:
        rows = views.history_page(db, selection)
        newer, older = goes_on(db, selection, rows[0].id, rows[-1].id) if rows else (False, False)
    # The newest page goes on showing the newest, however it was reached.
    window = {side: number_argument(side) for side in ("before", "after") if newer or not rows}
    return render_template(
        template, selection=selection, rows=rows, newer=newer, older=older, window=window, **shown
    )


@blueprint.get(f"/submissions/<{ID}:number>")
@login_required
def submission(number: int) -> str:
    with site().database.read() as db:
        shown = views.detail(db, submissions.owned(db, current_user.identity.user_id, number))
        source = submissions.source(db, number).decode("utf-8-sig", "replace")
    return render_template("submission.html", submission=shown, source=source)


@blueprint.get(f"/submissions/<{ID}:number>/result")
@login_required
def result_panel(number: int) -> str:
    shown = views.own_submission(current_user.identity.user_id, number)
    return render_template("result_panel.html", submission=shown)


@blueprint.post(f"/submissions/<{ID}:number>/cancel")
def cancel(number: int) -> ResponseReturnValue:
    views.cancel(caller().user_id, number)
    return redirect(url_for(".submission", number=number), HTTPStatus.SEE_OTHER)


@blueprint.get("/workers")
def workers() -> str:
    return render_template("workers.html", panel=workers_panel())


@blueprint.get("/workers/table")
def workers_panel() -> str:
    reachable = site().dispatcher.roster.queue_reachable
    return render_template("workers_panel.html", fleet=views.fleet(), reachable=reachable)
