from providers.aws.client.memo import ReadMemo


def test_it_keeps_the_answers_that_were_used_last_and_no_empty_one():
    memo, reads = ReadMemo(size=2), []

    for key in ["a", "b", "a", "", "", "c", "a", "b"]:
        assert memo.read(key, lambda key=key: reads.append(key) or key) == key

    assert reads == ["a", "b", "", "", "c", "b"]


def test_a_caller_cannot_change_what_the_next_one_gets():
    memo = ReadMemo()
    memo.read("a", lambda: {"containers": ["web"]})["containers"].clear()

    assert memo.read("a", dict) == {"containers": ["web"]}
