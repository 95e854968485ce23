"""Puts the Flask application together."""

import logging
import re
import secrets
import time
from datetime import UTC, datetime
from functools import partial

from flask import Blueprint, Flask, Response, g, request
from flask_wtf import CSRFProtect
from werkzeug.exceptions import SecurityError

from judge.forms.table import FORMS, STARTERS
from judge.present.outline import verdict_tone
from judge.present.report_page import report_html, verdict_name
from judge.present.templating import STYLESHEET
from judge.records import text
from judge.records.precision import Precision
from judge.records.verdict import Verdict
from judge.server.limits import MAX_FILE_NAME, MAX_SOURCE_BYTES
from judge.server.store import accounts
from judge.server.web import account, api, errors, login, operator, pages
from judge.server.web.repeats import Repeats
from judge.server.web.site import PasswordGuard, Site

log = logging.getLogger("judge.server.access")

# The editor writes its own <style> elements, for which it is given the nonce.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
POLLED = {"api.submission", "api.health", "pages.result_panel", "pages.statement_panel"}
POLLED |= {"pages.history_panel", "pages.workers_panel", "static", "shared.static"}


def create_app(
    site: Site, secret: str, trusted_hosts: list[str] | None = None, https: bool = False
) -> Flask:
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=secret,
        MAX_CONTENT_LENGTH=MAX_SOURCE_BYTES,
        PERMANENT_SESSION_LIFETIME=accounts.BROWSER_SECONDS,
        SESSION_COOKIE_NAME="judge_session",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=https,
        # A poll that is under way must not put the old cookie back after a log-in or log-out.
        SESSION_REFRESH_EACH_REQUEST=False,
        # No cookie has this name. Other sites on the same host share cookies with this one, and
        # Flask-Login would fail on reading theirs.
        REMEMBER_COOKIE_NAME="",
        # People keep the editor open for hours.
        WTF_CSRF_TIME_LIMIT=None,
    )
    app.extensions.update(site=site, password_guard=PasswordGuard(site.quotas), repeats=Repeats())
    app.before_request(_begin)
    if trusted_hosts:
        app.before_request(partial(_check_host, trusted_hosts))
    app.after_request(_finish)
    # These check for themselves: the API wherever a cookie is what identifies the caller.
    csrf = CSRFProtect(app)
    for own_check in (api.blueprint, operator.blueprint, *account.SESSION_FORMS):
        csrf.exempt(own_check)
    login.install(app)
    errors.install(app)
    shared = Blueprint("shared", __name__, STYLESHEET.parent, "/static/shared")
    for blueprint in (
        shared,
        pages.blueprint,
        account.blueprint,
        api.blueprint,
        operator.blueprint,
    ):
        app.register_blueprint(blueprint)

    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(
        duration=text.duration,
        one_line=text.one_line,
        visible=text.visible,
        tone=verdict_tone,
        report_html=report_html,
        moment=lambda seconds: datetime.fromtimestamp(seconds, UTC),
    )
    app.jinja_env.globals.update(
        visitor=login.visitor,
        challenges=site.challenges,
        admission=site.admission,
        rules=accounts,
        max_file_name=MAX_FILE_NAME,
        counted=text.counted,
        verdicts={verdict: verdict_name(verdict) for verdict in reversed(Verdict)},
        forms=FORMS,
        suffixes={str(name): form.language.suffix for name, form in FORMS.items()},
        starter_kinds=STARTERS,
        precisions=list(Precision),
        form_key=secrets.token_hex,
    )
    return app


def _begin() -> None:
    g.started, g.nonce = time.perf_counter(), secrets.token_urlsafe(16)


def _check_host(trusted: list[str]) -> None:
    """Flask's own TRUSTED_HOSTS cannot name an IPv6 address."""
    if re.sub(r":\d+$", "", request.host).strip("[]").lower() not in trusted:
        raise SecurityError


def _finish(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers["Content-Security-Policy"] = POLICY.format(nonce=g.nonce)
    response.headers.setdefault("Cache-Control", "no-store")
    routine = request.endpoint in POLLED and response.status_code < 400
    log.log(
        logging.DEBUG if routine else logging.INFO,
        "%s %s %.200s %d %.0f ms",
        *(request.remote_addr, request.method, request.path, response.status_code),
        1e3 * (time.perf_counter() - g.started),
    )
    return response
