from stress.observer.routing import Responsiveness, Rotation, Voter


def turns(voters, count, **options):
    rotation = Rotation()
    return "".join(rotation.choose(voters, **options).pod for _ in range(count))


def test_healthy_voters_share_the_full_rate():
    voters = [Voter("a", True, False), Voter("b", True, True), Voter("c", True, False)]
    assert turns(voters, 4) == "acac"


def test_when_all_are_suspect_those_that_answer_are_still_written_to():
    voters = [Voter("a", True, True), Voter("b", False, True), Voter("c", True, True)]
    assert turns(voters, 4) == "acac"


def test_when_none_answers_all_are_written_to():
    assert turns([Voter(pod, False, True) for pod in "abc"], 4) == "abca"


def test_an_unanswered_write_is_followed_by_one_to_the_leader_but_not_two():
    voters = [Voter(pod, True, False, leads=pod == "d") for pod in "abcd"]
    assert turns(voters, 4, previous_unanswered=True) == "dadb"


def test_a_hung_request_raises_doubt_until_a_later_one_succeeds():
    member = Responsiveness()
    member.sent(1.0)
    assert not member.in_doubt(1.05)
    assert member.in_doubt(1.15)
    member.sent(1.2)
    member.ended(1.2, ok=True)
    assert not member.in_doubt(1.3)
    member.ended(1.0, ok=False)
    assert not member.in_doubt(6.0)


def test_an_earlier_success_does_not_outweigh_a_failure():
    member = Responsiveness()
    member.sent(1.0)
    member.sent(1.01)
    member.ended(1.01, ok=False)
    member.ended(1.0, ok=True)
    assert member.in_doubt(1.02)
