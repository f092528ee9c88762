"""Each seeded defect: what it patches, where it must show, and what must report it.

The operator's image holds this module, so it imports nothing of the harness.
"""

from collections.abc import Callable
from dataclasses import dataclass

from stress.operator import manifests, status
from stress.operator.act import Actor
from stress.operator.observation import Observation
from stress.operator.obstacles import Obstacles
from stress.operator.roster import Roster
from stress.operator.rules import budget, data, leadership, membership, rollout, upkeep
from tests.mutants import mistakes


@dataclass(frozen=True)
class Defect:
    name: str
    scenario: str  # a pytest node id
    checks: tuple[str, ...]  # every one must fail
    patches: tuple[tuple[object, str, object], ...]  # owner, attribute, replacement

    def apply(self, assign: Callable[[object, str, object], None] = setattr) -> None:
        for owner, attribute, replacement in self.patches:
            getattr(owner, attribute)  # a renamed rule must not leave the operator sound
            assign(owner, attribute, replacement)


_ALL = (
    Defect(
        "no-leader-transfer",
        "tiers/test_scaling.py::test_scale_in_when_the_leaver_leads",
        ("elections",),
        ((leadership, "after_handover", mistakes.skip_handover),),
    ),
    Defect(
        "voters-added-directly",
        # From three, so that quorum outlives the add and the run has no deadline to wait out.
        "tiers/test_scaling.py::test_target_reversed_mid_scale",
        ("learners",),
        ((Actor, "add_learner", mistakes.add_as_voter),),
    ),
    Defect(
        "volume-kept",
        "tiers/test_scaling.py::test_scale_in_when_the_leaver_leads",
        ("volumes",),
        ((upkeep, "delete_leftover_claims", mistakes.leave_leftovers),),
    ),
    Defect(
        "no-recovery-after-crash",
        "tiers/test_crashes.py::test_crash_at_every_remove_from_7_to_3",
        ("members-match-pods", "converged"),
        # `Actor.remove` still deletes the pod, so only a crash between its two writes shows this.
        ((upkeep, "delete_leftover_pods", mistakes.leave_leftovers),),
    ),
    Defect(
        "rollout-without-slack",
        "tiers/test_rollouts.py::test_rollout_waits_while_a_member_is_down",
        ("quorum-margin",),
        ((rollout, "may_stop_a_voter", mistakes.always_stop_a_voter),),
    ),
    Defect(
        "budget-keeps-old-size",
        "tiers/test_eviction.py::test_evictions_at_each_step_from_3_to_5",
        ("disruption-budget",),
        (
            (budget, "raise_budget", mistakes.write_budget_once),
            (budget, "lower_budget", mistakes.never_lower_budget),
        ),
    ),
    Defect(
        "budget-refills",
        "tiers/test_eviction.py::test_third_eviction_of_five_is_refused",
        ("third-eviction",),
        (
            (budget, "raise_budget", mistakes.write_budget_for_healthy_voters),
            (budget, "lower_budget", mistakes.never_lower_budget),
        ),
    ),
    Defect(
        "data-wiped",
        "tiers/test_rollouts.py::test_rollout_of_one_member_is_an_announced_outage",
        ("durability",),
        (
            (manifests, "etcd_flags", mistakes.flags_with_a_fresh_data_dir),
            (Roster, "to_data", mistakes.start_a_lone_member_as_new),
        ),
    ),
    Defect(
        "status-lies",
        "tiers/test_recovery.py::test_status_shows_a_member_that_is_down",
        ("status",),
        ((status, "member_status", mistakes.report_as_healthy),),
    ),
    Defect(
        "late-learner-removed",
        "tiers/test_scaling.py::test_late_pod_keeps_its_learner",
        ("identity",),
        ((membership, "promote_learner", mistakes.remove_a_late_learner),),
    ),
    Defect(
        "member-removed-with-pod",
        "tiers/test_basics.py::test_deleted_pod_returns_with_its_id_and_data",
        ("identity",),
        ((data, "data_dies_with_pod", mistakes.overlook_the_volume),),
    ),
    Defect(
        "cpu-request-dropped",
        "tiers/test_basics.py::test_member_is_burstable_with_no_limit",
        ("qos",),
        ((manifests, "pod", mistakes.pod_without_resources),),
    ),
    Defect(
        "resize-restarts-members",
        "tiers/test_scaling.py::test_scale_in_when_the_leaver_leads",
        ("restarts",),
        ((manifests, "revision", mistakes.revision_with_the_size),),
    ),
    Defect(
        "silent-voter-stopped",
        "tiers/test_rollouts.py::test_rollout_spares_a_voter_that_only_looks_down",
        ("quorum-margin",),
        ((Observation, "can_spare", lambda seen, member: True),),
    ),
    Defect(
        "corrupt-member-kept",
        "tiers/test_day_two.py::test_member_with_a_corrupt_database_is_replaced",
        ("converged",),
        ((data, "fails_where_others_run", lambda seen, member: False),),
    ),
    Defect(
        "alarm-unreported",
        "tiers/test_day_two.py::test_outgrown_quota_is_reported_and_a_larger_one_rolls_out",
        ("says-so",),
        ((status, "degraded", mistakes.overlook_alarms),),
    ),
    Defect(
        "failure-unexplained",
        "tiers/test_day_two.py::test_growth_with_auth_on_is_done_or_explained",
        ("grows-or-says-why",),
        ((Obstacles, "met", lambda obstacles, step, reason: None),),
    ),
    Defect(
        "learner-offered",
        "tiers/test_day_two.py::test_service_keeps_clients_from_a_learner",
        ("not-offered",),
        ((manifests, "client_service", mistakes.offer_every_member),),
    ),
)
DEFECTS = {defect.name: defect for defect in _ALL}
