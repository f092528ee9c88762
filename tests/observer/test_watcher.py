"""The watcher on real etcd, against what etcd's JSON gateway says."""

from dataclasses import asdict, replace
from functools import partial
from itertools import pairwise

import pytest

from stress.observer.wire import CallRefused
from stress.record.events import Member, Members, MemberStatus
from tests.observer.real_etcd import Server, wait_for


def statuses(observed, server):
    return [status for status in observed.events(MemberStatus) if status.pod == server.name]


def is_silent(observed, server):
    return not statuses(observed, server)[-1].answered


def true_status(observed, server):
    """The last status on record, if it names a leader and the member says the same."""
    last = statuses(observed, server)[-1]
    return last.answered and last.leader and server.status().items() <= asdict(last).items()


def lists(observed):
    return [{each.pod: each for each in event.members} for event in observed.events(Members)]


def listed(etcd, server, *, learner=False, started=True):
    return Member(
        id=etcd.member_id(server),
        pod=server.name,
        peer_url=server.peer_url,
        learner=learner,
        started=started,
    )


def test_statuses_and_members_are_recorded_as_they_are_and_only_when_they_change(etcd, observed):
    servers = observed.start(3)
    members = {server.name: listed(etcd, server) for server in servers}
    observed.until(lambda: all(true_status(observed, server) for server in servers))
    observed.until(lambda: lists(observed)[-1] == members)
    observed.run(observed.watcher.refresh())

    assert {member.pod: member for member in observed.view().members} == members
    assert all(earlier != later for earlier, later in pairwise(lists(observed)))
    for server in servers:
        untimed = [replace(status, t=0, asked=0) for status in statuses(observed, server)]
        assert all(earlier != later for earlier, later in pairwise(untimed))


def test_a_dead_leader_is_followed_by_another_in_a_later_term(etcd, observed):
    servers = observed.start(3)

    def leader_and_status():
        status = (leader := etcd.leader()).status()
        return status["leader"] == status["id"] and (leader, status)

    leader, before = wait_for(leader_and_status)
    leader.kill()

    def has_moved_on(server):
        last = statuses(observed, server)[-1]
        return true_status(observed, server) and last.leader != before["id"] and last

    for server in servers:
        if server is not leader:
            assert observed.until(partial(has_moved_on, server)).term > before["term"]
    observed.until(
        lambda: (
            [voter.pod for voter in observed.watcher.voters() if voter.leads]
            == [etcd.leader().name]
        )
    )


def test_the_leadership_moves_to_the_pod_that_is_asked_for(etcd, observed):
    observed.start(3)
    target, dead = etcd.followers()
    dead.kill()
    with pytest.raises(CallRefused, match=f"{dead.name} does not answer"):
        observed.run(observed.watcher.move_leader(dead.name))

    def has_moved():
        # An election of the cluster's own may get in the way, but is not the move.
        etcd.move_leader(next(each for each in etcd.servers if each not in (target, dead)))
        try:
            observed.run(observed.watcher.move_leader(target.name))
        except CallRefused:
            return False
        return etcd.leader() is target

    assert observed.until(has_moved)


def test_a_learner_is_listed_then_starts_then_votes(etcd, observed):
    (first,) = observed.start(1)
    learner = etcd.add_learner()
    observed.follow(etcd.pods())
    unstarted = listed(etcd, learner, learner=True, started=False)
    started, promoted = replace(unstarted, started=True), listed(etcd, learner)
    observed.until(lambda: lists(observed)[-1].get(learner.name) == unstarted)

    learner.start()
    observed.until(lambda: lists(observed)[-1][learner.name] == started)
    observed.until(lambda: true_status(observed, learner))
    assert statuses(observed, learner)[-1].learner
    assert [voter.pod for voter in observed.watcher.voters()] == [first.name]

    etcd.promote(learner)
    observed.until(lambda: lists(observed)[-1][learner.name] == promoted)
    observed.until(lambda: true_status(observed, learner))
    assert not statuses(observed, learner)[-1].learner
    assert {voter.pod for voter in observed.watcher.voters()} == {first.name, learner.name}
    history = [each[learner.name] for each in lists(observed) if learner.name in each]
    assert history == [unstarted, started, promoted]


def test_a_removed_member_leaves_the_list_while_its_pod_remains(etcd, observed):
    servers = observed.start(3)
    removed = etcd.followers()[0]
    rest = {each.name: listed(etcd, each) for each in servers if each is not removed}

    etcd.remove(removed)
    observed.until(lambda: lists(observed)[-1] == rest)

    assert {voter.pod for voter in observed.watcher.voters()} == rest.keys()
    assert removed.name in observed.view().pods


@pytest.mark.parametrize(
    ("stop", "resume"), [(Server.freeze, Server.thaw), (Server.kill, Server.start)]
)
def test_a_stopped_member_is_silent_until_it_returns(etcd, observed, stop, resume):
    observed.start(3)
    stopped, other = etcd.followers()
    member = listed(etcd, stopped)

    stop(stopped)
    observed.until(lambda: is_silent(observed, stopped) and true_status(observed, other))
    (voter,) = (each for each in observed.watcher.voters() if each.pod == stopped.name)
    assert (voter.answers, voter.suspect) == (False, True)
    assert member in observed.view().members

    resumed = observed.recorder.now()
    resume(stopped)
    observed.until(lambda: true_status(observed, stopped))
    back = statuses(observed, stopped)[-1]
    assert back.id == member.id
    assert back.t >= round(resumed, 4)


def test_the_list_does_not_step_back_when_only_a_laggard_answers(etcd, observed):
    servers = observed.start(3)
    laggard = etcd.followers()[0]
    laggard.freeze()
    others = [server for server in servers if server is not laggard]
    # A new leader sends a member no more entries until it answers, so none waits in its socket.
    leader = etcd.leader()
    etcd.move_leader(next(server for server in others if server is not leader))
    learner = etcd.add_learner()
    observed.follow(etcd.pods())
    observed.until(lambda: learner.name in lists(observed)[-1])
    so_far = lists(observed)

    for server in others:
        server.kill()
    laggard.thaw()
    assert learner.peer_url not in wait_for(laggard.member_ids)

    def has_only_the_laggard_to_ask():
        observed.run(observed.watcher.refresh())
        return [server for server in servers if is_silent(observed, server)] == others

    observed.until(has_only_the_laggard_to_ask)
    assert lists(observed) == so_far


def test_a_probe_fails_without_quorum_though_the_member_answers(etcd, observed, monkeypatch):
    survivor, other = observed.start(2)
    well = {survivor.name: "", other.name: ""}
    observed.until(lambda: observed.run(observed.watcher.probe()) == well)

    other.kill()
    monkeypatch.setattr("stress.observer.watcher.PROBE_TIMEOUT_S", 0.3)
    errors = observed.run(observed.watcher.probe())

    assert errors.keys() == well.keys()
    assert all(errors.values())
    observed.until(lambda: not is_silent(observed, survivor))


@pytest.mark.parametrize(
    ("part", "change"),
    [("metadata", {"labels": {}}), ("status", {"phase": "Failed"}), ("status", {"podIP": ""})],
    ids=["unlabelled", "finished", "no address"],
)
def test_an_address_that_is_no_longer_the_pods_is_not_polled(observed, part, change):
    (server,) = observed.start(1)
    pod = server.pod()
    pod[part] |= change

    observed.follow([pod])
    observed.run(observed.watcher.refresh())
    assert is_silent(observed, server)
    assert observed.view().statuses == {}
    assert observed.watcher.voters() == []

    observed.follow([server.pod()])
    observed.until(lambda: true_status(observed, server))
