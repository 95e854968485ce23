"""Users, their passwords, and the tokens that stand for them in browsers and programs."""

import hashlib
import re
import secrets
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

from sqlalchemy import delete, select
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from judge.server.limits import Refusal
from judge.server.store.database import Database
from judge.server.store.models import Token, TokenKind, User

MAX_NAME = 32
MIN_PASSWORD, MAX_PASSWORD = 8, 256
MAX_LABEL = 60
MAX_TOKENS = 20
"""Of each kind, for one user. One more log-in retires the oldest."""
BROWSER_SECONDS = 30 * 24 * 3600

# ASCII alone, so that no name on a leaderboard can pass for another.
_NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_.-]{{0,{MAX_NAME - 1}}}")
_BASELINE_NAME = "pytorch"


@dataclass(frozen=True)
class Identity:
    """Who a token stands for."""

    user_id: int
    name: str
    token_id: int


def sign_up(database: Database, name: str, password: str, kind: TokenKind, label: str = "") -> str:
    """Makes the user, and returns a first token."""
    name = name.strip()
    if not _NAME.fullmatch(name):
        raise Refusal(
            HTTPStatus.BAD_REQUEST,
            f"A name is 1 to {MAX_NAME} characters from A–Z, a–z, 0–9 and _ . -, "
            "and starts with a letter or a digit.",
        )
    user = User(name=name, password_hash=_hash(password), created=time.time())
    with database.write() as db:
        if name.lower() == _BASELINE_NAME or db.scalar(select(User.id).filter_by(name=name)):
            raise Refusal(HTTPStatus.CONFLICT, f"The name '{name}' is taken.")
        db.add(user)
        db.flush()
        return _issue(db, user.id, kind, label)


def log_in(database: Database, name: str, password: str, kind: TokenKind, label: str = "") -> str:
    checked = _check(database, name, password)
    with database.write() as db:
        return _issue(db, _unchanged(db, checked).id, kind, label)


def change_password(database: Database, who: Identity, old: str, new: str) -> None:
    """Also revokes every other token, as whoever knew the old password may have made some."""
    checked, password_hash = _check(database, who.name, old), _hash(new)
    with database.write() as db:
        _unchanged(db, checked).password_hash = password_hash
        db.execute(delete(Token).where(Token.user_id == who.user_id, Token.id != who.token_id))


def reset_password(database: Database, name: str) -> tuple[str, str]:
    """Returns the name as it is stored, and a new password. Every log-in and token is revoked."""
    password = "-".join(secrets.token_hex(2) for _ in range(4))
    password_hash = _hash(password)
    with database.write() as db:
        if not (user := db.scalar(select(User).filter_by(name=name.strip()))):
            raise Refusal(HTTPStatus.NOT_FOUND, f"There is no user '{name[: MAX_NAME + 1]}'.")
        user.password_hash = password_hash
        db.execute(delete(Token).filter_by(user_id=user.id))
    return user.name, password


def issue_token(db: Session, who: Identity, label: str) -> str:
    # A password change may have revoked the caller since its request began.
    if not db.get(Token, who.token_id):
        raise Refusal(HTTPStatus.UNAUTHORIZED, "Log in again.")
    if len(tokens(db, who.user_id, TokenKind.API)) >= MAX_TOKENS:
        raise Refusal(HTTPStatus.CONFLICT, f"The limit is {MAX_TOKENS} tokens. Revoke one first.")
    return _issue(db, who.user_id, TokenKind.API, label)


def _issue(db: Session, user_id: int, kind: TokenKind, label: str) -> str:
    """Returns the secret. Only its digest is stored."""
    if len(label) > MAX_LABEL or not label.isprintable():
        raise Refusal(HTTPStatus.BAD_REQUEST, f"A label is at most {MAX_LABEL} plain characters.")
    for oldest in tokens(db, user_id, kind)[MAX_TOKENS - 1 :]:
        db.delete(oldest)
    secret = f"kj_{secrets.token_urlsafe(32)}"
    db.add(
        Token(user_id=user_id, kind=kind, digest=_digest(secret), label=label, created=time.time())
    )
    return secret


def tokens(db: Session, user_id: int, kind: TokenKind) -> Sequence[Token]:
    """Newest first."""
    query = select(Token).filter_by(user_id=user_id, kind=kind)
    return db.scalars(query.order_by(Token.id.desc())).all()


def revoke_token(db: Session, user_id: int, token_id: int) -> None:
    db.execute(delete(Token).filter_by(user_id=user_id, id=token_id))


def identify(db: Session, secret: str, kind: TokenKind) -> Identity | None:
    query = select(User.id, User.name, Token.id).join(Token)
    if kind is TokenKind.BROWSER:
        query = query.where(Token.created > time.time() - BROWSER_SECONDS)
    row = db.execute(query.where(Token.digest == _digest(secret), Token.kind == kind)).first()
    return Identity(*row) if row else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _hash(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        message = f"A password is {MIN_PASSWORD} to {MAX_PASSWORD} characters."
        raise Refusal(HTTPStatus.BAD_REQUEST, message)
    return generate_password_hash(_as_typed(password))


def _as_typed(password: str) -> str:
    """Keyboards differ in whether é is one code point or two."""
    return unicodedata.normalize("NFKC", password[: MAX_PASSWORD + 1])


def _check(database: Database, name: str, password: str) -> User:
    """Hashes outside any transaction, since it takes a tenth of a second."""
    with database.read() as db:
        user = db.scalar(select(User).filter_by(name=name.strip()))
    if not user or not check_password_hash(user.password_hash, _as_typed(password)):
        raise _wrong_password()
    return user


def _unchanged(db: Session, checked: User) -> User:
    user = db.get_one(User, checked.id)
    if user.password_hash != checked.password_hash:
        raise _wrong_password()
    return user


def _wrong_password() -> Refusal:
    return Refusal(HTTPStatus.UNAUTHORIZED, "The name or the password is wrong.")
