"""Who is asking: a browser by its cookie, a program by its API token."""

from http import HTTPStatus

from flask import Flask, current_app, request, session
from flask_login import LoginManager, UserMixin, current_user, login_user

from judge.server.limits import Refusal
from judge.server.store.accounts import Identity, identify
from judge.server.store.models import TokenKind
from judge.server.web.site import site


class Visitor(UserMixin):
    """The cookie holds a token and not the user's id, so logging out ends it on the server too."""

    def __init__(self, identity: Identity, secret: str) -> None:
        self.identity, self._secret = identity, secret

    def get_id(self) -> str:
        return self._secret


def install(app: Flask) -> None:
    # Its context processor would read the database even for the page that says it is down.
    manager = LoginManager(app, add_context_processor=False)
    manager.login_view, manager.login_message = "account.log_in", None
    manager.user_loader(_visitor)


def _visitor(secret: str) -> Visitor | None:
    with site().database.read() as db:
        identity = identify(db, secret, TokenKind.BROWSER)
    return Visitor(identity, secret) if identity else None


def begin_session(secret: str) -> None:
    if not (arrived := _visitor(secret)):
        raise Refusal(HTTPStatus.UNAUTHORIZED, "Log in again.")
    session.clear()
    session.permanent = True
    login_user(arrived)


def visitor() -> Identity | None:
    return current_user.identity if current_user.is_authenticated else None


def require_own_page() -> None:
    """For the forms that begin and end a session. Each log-in and log-out outdates the CSRF token
    of every other tab, so the browser's word on where the form came from is taken too."""
    if request.origin != request.host_url.removesuffix("/"):
        current_app.extensions["csrf"].protect()


def bearer() -> str:
    """Empty for any other scheme, such as a proxy's Basic."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def caller() -> Identity:
    """For the API, which the site's own pages call with their cookie and CSRF token."""
    if token := bearer():
        with site().database.read() as db:
            identity = identify(db, token, TokenKind.API)
        if not identity:
            raise Refusal(HTTPStatus.UNAUTHORIZED, "The API token is unknown, or was revoked.")
        return identity
    if not (identity := visitor()):
        raise Refusal(HTTPStatus.UNAUTHORIZED, "Log in, or send an API token.")
    current_app.extensions["csrf"].protect()
    return identity
