"""Every refusal and fault as JSON for the API, and as a page for people."""

from http import HTTPStatus

from flask import Flask, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, MethodNotAllowed, SecurityError

from judge.records.text import byte_size
from judge.server.limits import MAX_SOURCE_BYTES, Refusal
from judge.server.web.api import answer

_MESSAGES: dict[int | None, str] = {
    HTTPStatus.NOT_FOUND: "There is nothing at this address.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: f"The limit on size is {byte_size(MAX_SOURCE_BYTES)}.",
    HTTPStatus.INTERNAL_SERVER_ERROR: "The server failed. Its log has the cause.",
}


def install(app: Flask) -> None:
    app.register_error_handler(Refusal, _refused)
    app.register_error_handler(HTTPException, _failed)


def refusal_headers(refusal: Refusal) -> dict[str, str]:
    if refusal.status == HTTPStatus.UNAUTHORIZED:
        return {"WWW-Authenticate": "Bearer"}
    return {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else {}


def _refused(refusal: Refusal) -> ResponseReturnValue:
    return _explain(refusal.status, str(refusal), refusal_headers(refusal))


def _failed(error: HTTPException) -> ResponseReturnValue:
    status = HTTPStatus(error.code or HTTPStatus.INTERNAL_SERVER_ERROR)
    message = _MESSAGES.get(status, error.description or "")
    headers = {}
    match error:
        case SecurityError():
            return answer({"error": "This server answers only as localhost; see --proxy."}, status)
        case CSRFError():
            message = "This form has expired, or came from another site. Reload the page."
        case MethodNotAllowed(valid_methods=methods):
            headers["Allow"] = ", ".join(methods or ())
    return _explain(status, message, headers)


def _explain(status: HTTPStatus, message: str, headers: dict[str, str]) -> ResponseReturnValue:
    if request.path.startswith(("/api/", "/health")):
        return answer({"error": message}), status, headers
    # Finding out who is asking needs the database, which may be what has failed.
    page = render_template("error.html", status=status, message=message, faceless=status >= 500)
    return page, status, headers
