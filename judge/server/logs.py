"""One line an event, on standard error."""

import logging


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """Messages quote what users sent, which must not forge lines or steer a terminal."""
        line = super().formatMessage(record)
        return line if line.isprintable() else line.encode("unicode_escape").decode()


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("judge").setLevel(logging.INFO)
    # It warns whenever a request waits for a thread, which any burst makes one do.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
