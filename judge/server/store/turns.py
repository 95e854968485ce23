"""The order of the queue, which is fair by user.

Jobs are served in turns, and a user has at most one job in each. A flood therefore books turns far
ahead, while anyone else's next job joins the turn that is being served.
"""

from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from judge.server.store.models import Attempt, Job, User

REJUDGE_TURN = 2**62
"""After everything that a person is waiting for."""

WAITING = Job.attempt_id.is_(None)


def book_turn(db: Session, user_id: int, card: str | None) -> int:
    # The latest turn that was begun. The earliest that waits would stand still behind any job that
    # no worker can take, and a newcomer's flood would then book all the turns since.
    begun = select(Attempt.turn).where(Attempt.turn < REJUDGE_TURN)
    if card:
        begun = begun.where(Attempt.card == card)
    current = db.scalar(begun.order_by(Attempt.turn.desc()).limit(1)) or 0
    user = db.get_one(User, user_id)
    user.last_turn = max(current, user.last_turn + 1)
    return user.last_turn


def place(db: Session, job: Job) -> int:
    """1 for the job that is next."""
    earlier = tuple_(Job.turn, Job.submission_id) < (job.turn, job.submission_id)
    return 1 + db.scalars(select(func.count()).where(WAITING, earlier)).one()
