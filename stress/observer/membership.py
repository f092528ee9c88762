"""Which member list is the newest, and which pod runs each member."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from stress.clients import etcd
from stress.record.events import Member, Pod


class MemberList:
    """Each member answers from its own state, so a laggard's list may be an old one."""

    def __init__(self) -> None:
        self.members: list[etcd.Member] = []
        self.cluster_id = 0
        self._floor = 0  # a member that has applied this raft index has `members` or newer

    def offer(self, members: list[etcd.Member], before: etcd.Status, after: etcd.Status) -> None:
        """Take a list that its member gave between these two statuses, unless it may be older."""
        if before.cluster_id == self.cluster_id and before.applied_index < self._floor:
            return
        self._floor = before.applied_index if members == self.members else after.raft_index
        self.members, self.cluster_id = members, before.cluster_id


def place(member: etcd.Member, pods: Mapping[str, Pod], ids: Mapping[str, str]) -> Member:
    """`ids` holds the member id that each pod last reported."""
    member_id = f"{member.id:x}"
    hosts = [_host(url) for url in member.peer_urls]
    by_id = [name for name in pods if ids.get(name) == member_id]
    by_name = [member.name] if member.name in pods else []
    by_url = [
        name
        for name, pod in pods.items()
        if any(host and (host == pod.ip or host.split(".")[0] == name) for host in hosts)
    ]
    return Member(
        id=member_id,
        pod=next(iter(by_id + by_name + by_url), ""),
        peer_url=member.peer_urls[0] if member.peer_urls else "",
        learner=member.is_learner,
        started=bool(member.name),
    )


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
