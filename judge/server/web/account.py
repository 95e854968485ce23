"""The pages for signing up, logging in, and looking after passwords and tokens."""

import re
from collections.abc import Callable
from http import HTTPStatus

from flask import (
    Blueprint,
    current_app,
    flash,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_login import current_user, login_required

from judge.server.limits import Refusal
from judge.server.store import accounts
from judge.server.store.models import TokenKind
from judge.server.web.errors import refusal_headers
from judge.server.web.login import begin_session, require_own_page, visitor
from judge.server.web.site import ID, password_guard, site

blueprint = Blueprint("account", __name__)

# Browsers read //host and /\host as other sites, and drop tabs and line ends first.
_OWN_PATH = re.compile(r"/(?!/)[\w./?=&%+-]*", re.ASCII)


def _once(action: Callable[[], str | None], who: accounts.Identity | None = None) -> str:
    """Among the fields is a key that is new with each page, so only a true repeat is the same."""
    form = (who, request.path, sorted(request.form.items()))
    return current_app.extensions["repeats"].once(form, action)


def _confirm(password: str) -> None:
    if request.form.get("again", password) != password:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The two new passwords differ. Type both again.")


@blueprint.route("/signup", methods=["GET", "POST"])
def sign_up() -> ResponseReturnValue:
    def enter(name: str, password: str) -> str:
        password_guard().count()
        site().admission.check(request.form.get("invitation", ""))
        _confirm(password)
        return _once(lambda: accounts.sign_up(site().database, name, password, TokenKind.BROWSER))

    return _login_page(enter, new=True)


@blueprint.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    def enter(name: str, password: str) -> str:
        password_guard().count(name)
        return accounts.log_in(site().database, name, password, TokenKind.BROWSER)

    return _login_page(enter, new=False)


def _login_page(enter: Callable[[str, str], str], new: bool) -> ResponseReturnValue:
    wanted = request.args.get("next", "")
    onward = wanted if _OWN_PATH.fullmatch(wanted) else None
    if request.method != "POST":
        return render_template("login.html", new=new, onward=onward)
    require_own_page()
    try:
        begin_session(enter(request.form["name"], request.form["password"]))
    except Refusal as refusal:
        page = render_template("login.html", new=new, onward=onward, problem=str(refusal))
        return page, refusal.status, refusal_headers(refusal)
    return redirect(onward or url_for("pages.catalogue"), HTTPStatus.SEE_OTHER)


@blueprint.post("/logout")
def log_out() -> ResponseReturnValue:
    if who := visitor():
        require_own_page()
        with site().database.write() as db:
            accounts.revoke_token(db, who.user_id, who.token_id)
        session.clear()
    return redirect(url_for("pages.catalogue"), HTTPStatus.SEE_OTHER)


SESSION_FORMS = (sign_up, log_in, log_out)


@blueprint.get("/account")
@login_required
def settings() -> str:
    return _settings_page(secret=session.pop("new_token", ""))


def _settings_page(**shown: str) -> str:
    with site().database.read() as db:
        tokens = accounts.tokens(db, current_user.identity.user_id, TokenKind.API)
    return render_template("account.html", tokens=tokens, **shown)


def _refused(refusal: Refusal) -> ResponseReturnValue:
    return _settings_page(problem=str(refusal)), refusal.status, refusal_headers(refusal)


def _back_to_settings(message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(url_for(".settings"), HTTPStatus.SEE_OTHER)


@blueprint.post("/account/tokens")
@login_required
def new_token() -> ResponseReturnValue:
    def issue() -> str:
        with site().database.write() as db:
            return accounts.issue_token(db, who, request.form["label"].strip())

    who = current_user.identity
    try:
        # Shown by the next page, which a reload can ask for again without harm.
        session["new_token"] = _once(issue, who)
    except Refusal as refusal:
        return _refused(refusal)
    return redirect(url_for(".settings"), HTTPStatus.SEE_OTHER)


@blueprint.post(f"/account/tokens/<{ID}:number>/revoke")
@login_required
def revoke_token(number: int) -> ResponseReturnValue:
    with site().database.write() as db:
        accounts.revoke_token(db, current_user.identity.user_id, number)
    return _back_to_settings("The token is revoked.")


@blueprint.post("/account/password")
@login_required
def change_password() -> ResponseReturnValue:
    who, old, new = current_user.identity, request.form["old"], request.form["new"]
    try:
        _confirm(new)
        password_guard().count(who.name)
        _once(lambda: accounts.change_password(site().database, who, old, new), who)
    except Refusal as refusal:
        return _refused(refusal)
    return _back_to_settings("The password is changed. Other log-ins and all tokens are revoked.")
