from dataclasses import replace

from judge.challenge.catalogue import load_manifest
from judge.challenge.topics import by_topic


def listed(*rows):
    any_one = load_manifest("causal_attention")
    keys = ("title", "topic", "order", "difficulty")
    topics = by_topic(replace(any_one, **dict(zip(keys, row, strict=True))) for row in rows)
    return [(topic.title, "".join(m.title for m in topic.challenges)) for topic in topics]


def test_a_topic_stands_where_its_first_challenge_does():
    assert listed(
        ("a", "", 0, "easy"),
        ("b", "Sums", None, "easy"),
        ("c", "SUMS", 30, "easy"),
        ("d", "Rows", 20, "easy"),
        ("e", "Sums", 0, "hard"),
    ) == [("Sums", "ecb"), ("Rows", "d"), ("Other challenges", "a")]


def test_without_topics_there_is_one_list_from_easy_to_hard():
    rows = ("a", "", None, "hard"), ("C", "", None, "easy"), ("b", "", None, "easy")
    assert listed(*rows) == [("", "bCa")]
    assert listed() == []
