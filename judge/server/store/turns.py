"""The order of the queue, which is fair by user.

Jobs are served in turns, and a user has at most one job in each. A flood therefore books turns far
ahead, while anyone else's next job joins the turn that is being served.
"""

from collections.abc import Collection

from sqlalchemy import func, select, tuple_, update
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


def give_back_turn(db: Session, job: Job) -> None:
    """For a job that is cancelled: its owner's later ones move up."""
    later = (Job.user_id == job.user_id, Job.turn > job.turn, Job.turn < REJUDGE_TURN)
    db.execute(update(Job).where(WAITING, *later).values(turn=Job.turn - 1))
    db.get_one(User, job.user_id).last_turn -= 1


def place(db: Session, job: Job, live_cards: Collection[str] = ()) -> int:
    """1 for the job that is next. Jobs whose card is gone hold up no other."""
    movable = Job.card.is_(None) | Job.card.in_([*live_cards, job.card])
    earlier = tuple_(Job.turn, Job.submission_id) < (job.turn, job.submission_id)
    return 1 + db.scalars(select(func.count()).where(WAITING, earlier, movable)).one()
