"""Each seeded defect: what it patches, where it must show, and what must report it.

Prefer a short scenario, and a check that needs no deadline to run out. A check that is not a
standing one is the scenario's own. The checks that no defect reaches are shown to fail, or to be
inconclusive, on altered records in `tests/checks/`.

The operator's image holds this module, so it imports nothing of the harness.
"""

from collections.abc import Callable
from dataclasses import dataclass

from stress.clients.kube import Kube
from stress.operator import manifests, status, tasks
from stress.operator.act import Actor
from stress.operator.observation import Observation
from stress.operator.obstacles import Obstacles
from stress.operator.reconcile import Reconciler
from stress.operator.roster import Roster
from stress.operator.rules import (
    budget,
    certificates,
    data,
    leadership,
    membership,
    rollout,
    seating,
    snapshots,
    upkeep,
)
from tests.mutants import day_two_mistakes, mistakes


@dataclass(frozen=True)
class Defect:
    name: str
    scenario: str  # a pytest node id
    checks: tuple[str, ...]  # every one must fail
    patches: tuple[tuple[object, str, object], ...]  # owner, attribute, replacement
    flags: tuple[str, ...] = ()  # that its scenario needs
    nodes: int = 1

    def apply(self, assign: Callable[[object, str, object], None] = setattr) -> None:
        for owner, attribute, replacement in self.patches:
            getattr(owner, attribute)  # a renamed rule must not leave the operator sound
            assign(owner, attribute, replacement)


_ALL = (
    # It removes the leader with no transfer.
    Defect(
        "no-leader-transfer",
        "tiers/test_scaling.py::test_scale_in_when_the_leaver_leads",
        ("elections",),
        ((leadership, "after_handover", mistakes.skip_handover),),
    ),
    # It adds members as voters.
    Defect(
        "voters-added-directly",
        # From three, so that quorum outlives the add and the run has no deadline to wait out.
        "tiers/test_scaling.py::test_target_reversed_mid_scale",
        ("learners",),
        ((Actor, "add_learner", mistakes.add_as_voter),),
    ),
    # It keeps a removed member's claim.
    Defect(
        "volume-kept",
        "tiers/test_scaling.py::test_scale_in_when_the_leaver_leads",
        ("volumes",),
        ((upkeep, "delete_leftover_claims", mistakes.leave_leftovers),),
    ),
    # It forgets the pod if it crashes after removing the member.
    Defect(
        "no-recovery-after-crash",
        "tiers/test_crashes.py::test_crash_at_every_remove_from_7_to_3",
        ("members-match-pods", "converged"),
        # `Actor.remove` still deletes the pod, so only a crash between its two writes shows this.
        ((upkeep, "delete_leftover_pods", mistakes.leave_leftovers),),
    ),
    # It restarts a voter while another is down.
    Defect(
        "rollout-without-slack",
        "tiers/test_rollouts.py::test_rollout_waits_while_a_member_is_down",
        ("quorum-margin",),
        ((rollout, "may_stop_a_voter", mistakes.always_stop_a_voter),),
    ),
    # It never updates the disruption budget.
    Defect(
        "budget-keeps-old-size",
        "tiers/test_eviction.py::test_evictions_at_each_step_from_3_to_5",
        ("disruption-budget",),
        (
            (budget, "raise_budget", mistakes.write_budget_once),
            (budget, "lower_budget", mistakes.never_lower_budget),
        ),
    ),
    # It sizes the budget by the voters that are up.
    Defect(
        "budget-refills",
        "tiers/test_eviction.py::test_third_eviction_of_five_is_refused",
        ("third-eviction",),
        (
            (budget, "raise_budget", mistakes.write_budget_for_healthy_voters),
            (budget, "lower_budget", mistakes.never_lower_budget),
        ),
    ),
    # It restarts a lone member empty, with state `new`.
    Defect(
        "data-wiped",
        "tiers/test_rollouts.py::test_rollout_of_one_member_is_an_announced_outage",
        ("durability",),
        (
            (manifests, "etcd_flags", mistakes.flags_with_a_fresh_data_dir),
            (Roster, "to_data", mistakes.start_a_lone_member_as_new),
        ),
    ),
    # It reports every member as healthy.
    Defect(
        "status-lies",
        "tiers/test_recovery.py::test_status_shows_a_member_that_is_down",
        ("status",),
        ((status, "member_status", mistakes.report_as_healthy),),
    ),
    # It takes a learner whose pod is late for an orphan.
    Defect(
        "late-learner-removed",
        "tiers/test_scaling.py::test_late_pod_keeps_its_learner",
        ("identity",),
        ((membership, "promote_learner", mistakes.remove_a_late_learner),),
    ),
    # It replaces a member whose pod is deleted, though its data is intact.
    Defect(
        "member-removed-with-pod",
        "tiers/test_basics.py::test_deleted_pod_returns_with_its_id_and_data",
        ("identity",),
        ((data, "data_dies_with_pod", mistakes.overlook_the_volume),),
    ),
    # It gives members no CPU request.
    Defect(
        "cpu-request-dropped",
        "tiers/test_basics.py::test_member_is_burstable_with_no_limit",
        ("qos",),
        ((manifests, "pod", mistakes.pod_without_resources),),
    ),
    # It restarts every member when the size changes.
    Defect(
        "resize-restarts-members",
        "tiers/test_scaling.py::test_scale_in_when_the_leaver_leads",
        ("restarts",),
        ((manifests, "revision", mistakes.revision_with_the_size),),
    ),
    # It takes a voter that gives no answer for one that has no vote.
    Defect(
        "silent-voter-stopped",
        "tiers/test_rollouts.py::test_rollout_spares_a_voter_that_only_looks_down",
        ("quorum-margin",),
        ((Observation, "can_spare", lambda seen, member: True),),
    ),
    # It knows unusable data only by a list of etcd's words.
    Defect(
        "corrupt-member-kept",
        "tiers/test_day_two.py::test_member_with_a_corrupt_database_is_replaced",
        ("converged",),
        ((data, "fails_where_others_run", lambda seen, member: False),),
    ),
    # It keeps its status green under an alarm.
    Defect(
        "alarm-unreported",
        "tiers/test_day_two.py::test_outgrown_quota_is_reported_and_a_larger_one_rolls_out",
        ("says-so",),
        ((status, "degraded", mistakes.overlook_alarms),),
    ),
    # It never says why a step keeps failing.
    Defect(
        "failure-unexplained",
        "tiers/test_day_two.py::test_growth_with_auth_on_is_done_or_explained",
        ("grows-or-says-why",),
        ((Obstacles, "met", lambda obstacles, step, reason: None),),
    ),
    # It sends clients to every member.
    Defect(
        "learner-offered",
        "tiers/test_day_two.py::test_service_keeps_clients_from_a_learner",
        ("not-offered",),
        ((manifests, "client_service", mistakes.offer_every_member),),
    ),
    # It gives the clients' Service a selector that matches no pod.
    Defect(
        "service-leads-nowhere",
        "tiers/test_basics.py::test_member_is_burstable_with_no_limit",
        ("clients",),
        ((manifests, "client_service", day_two_mistakes.select_nobody),),
    ),
    # It restores a snapshot at its own revision.
    Defect(
        "revision-goes-back",
        "tiers/test_snapshots.py::test_restored_cluster_has_the_snapshot_and_a_later_revision",
        ("restored-revision",),
        ((tasks, "revision_flags", lambda bump: []),),
    ),
    # It ignores the snapshot to start from.
    Defect(
        "restore-starts-empty",
        "tiers/test_snapshots.py::test_restored_cluster_has_the_snapshot_and_a_later_revision",
        ("restored-data",),
        ((seating, "first_seats", day_two_mistakes.found_empty),),
    ),
    # It goes on trusting the old CA.
    Defect(
        "old-ca-kept",
        "tiers/test_certificates.py::test_ca_is_rotated_and_a_member_then_joins",
        ("rotated",),
        ((certificates, "next_bundle", day_two_mistakes.never_drop_a_ca),),
    ),
    # It replaces the CA and the certificates in one rollout.
    Defect(
        "ca-swapped-at-once",
        "tiers/test_certificates.py::test_ca_is_rotated_and_a_member_then_joins",
        ("rotated",),
        ((certificates, "next_bundle", day_two_mistakes.swap_the_ca_at_once),),
    ),
    # It has the kubelet kill a member that does not serve for 30 s.
    Defect(
        "careless-liveness-probe",
        "tiers/test_day_two.py::test_member_joins_by_a_snapshot_that_takes_long",
        ("not-killed",),
        ((manifests, "pod", day_two_mistakes.pod_that_must_serve_to_live),),
    ),
    # It lets a lone member go as soon as its window opens.
    Defect(
        "evicted-before-snapshot",
        "tiers/test_snapshots.py::test_single_member_is_evicted_only_after_its_snapshot",
        ("held",),
        ((Observation, "awaits_snapshot", property(day_two_mistakes.let_go_as_the_window_opens)),),
    ),
    # It never gives up on a snapshot.
    Defect(
        "snapshot-blocks-for-ever",
        "tiers/test_snapshots.py::test_failed_snapshot_is_told_and_blocks_no_maintenance",
        ("released",),
        ((snapshots, "_progress_of", day_two_mistakes.wait_for_ever),),
    ),
    # It takes a pod that exists for one that will run.
    Defect(
        "ended-pod-kept",
        "tiers/test_day_two.py::test_pod_that_ends_and_stays_is_made_again",
        ("converged",),
        ((upkeep, "delete_dead_end_pods", lambda seen: []),),
    ),
    # It stays available once the cluster has formed.
    Defect(
        "available-with-no-member",
        "tiers/test_recovery.py::test_status_is_not_available_with_every_member_down",
        ("says-so",),
        ((status, "available", day_two_mistakes.available_once_formed),),
    ),
    # It takes every pod of the earlier release for outdated.
    Defect(
        "upgrade-restarts-members",
        "tiers/test_operator_upgrade.py::test_clusters_keep_their_members_through_an_upgrade",
        ("restarts",),
        ((manifests, "revision", day_two_mistakes.revision_of_a_new_release),),
        flags=("--stress-upgrade-from=git:e0a71ec",),
    ),
    # It deletes the claims that its cache has no member for.
    Defect(
        "claims-pruned-by-the-cache",
        "tiers/test_api_faults.py::test_claim_of_a_live_member_survives_a_view_from_before_it_joined",
        ("claims-kept",),
        (
            (Kube, "request", day_two_mistakes.list_from_any_cache),
            (Reconciler, "reconcile", day_two_mistakes.prune_claims_by_the_cache),
        ),
    ),
    # It deletes a pod by force once it is not Ready.
    Defect(
        "unready-pod-forced",
        "tiers/test_recovery.py::test_node_stops_and_its_pods_stay_running",
        ("one-process",),
        (
            (upkeep, "delete_dead_end_pods", day_two_mistakes.give_up_on_unready_pods),
            (Actor, "delete_pod", day_two_mistakes.delete_by_force),
        ),
        nodes=4,
    ),
)
DEFECTS = {defect.name: defect for defect in _ALL}
