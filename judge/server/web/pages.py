"""The catalogue, challenges, submissions, leaderboards and workers, as pages."""

from flask import Blueprint, render_template
from flask_login import current_user, login_required

from judge.challenge.manifest import DIFFICULTIES
from judge.server.store import jobs, submissions
from judge.server.web import views
from judge.server.web.login import visitor
from judge.server.web.site import ID, site

blueprint = Blueprint("pages", __name__)


@blueprint.get("/")
def catalogue() -> str:
    standings = {}
    if who := visitor():
        with site().database.read() as db:
            standings = submissions.standings(db, who.user_id, site().versions)
    manifests = [offered.manifest for offered in site().challenges.values()]
    manifests.sort(key=lambda m: (DIFFICULTIES.index(m.difficulty), m.title.casefold()))
    return render_template("catalogue.html", manifests=manifests, standings=standings)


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
def leaderboard(name: str) -> str:
    offered, who = site().challenge(name), visitor()
    board = views.leaderboard(offered, who.user_id if who else None)
    return render_template("leaderboard.html", manifest=offered.manifest, board=board)


@blueprint.get("/challenges/<name>/submissions")
@blueprint.get("/submissions")
@login_required
def history(name: str | None = None) -> str:
    return render_template(
        "history.html",
        manifest=site().challenge(name).manifest if name else None,
        rows=views.history(current_user.identity.user_id, name),
        page_size=submissions.PAGE,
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


@blueprint.get("/workers")
def workers() -> str:
    return render_template("workers.html", panel=workers_panel())


@blueprint.get("/workers/table")
def workers_panel() -> str:
    with site().database.read() as db:
        depth = jobs.depth(db)
    reachable = site().dispatcher.roster.queue_reachable
    return render_template(
        "workers_panel.html", depth=depth, workers=views.workers(), reachable=reachable
    )
