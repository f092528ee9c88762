"""Failpoints: one after each kind of write, so that a test can crash the operator there."""

import failpoints

# These two are named as in etcd-io/etcd-operator.
AFTER_MEMBER_ADD = failpoints.declare("exceptionAfterMemberAdd")
AFTER_MEMBER_DELETE = failpoints.declare("exceptionAfterMemberDelete")

AFTER_MEMBER_PROMOTE = failpoints.declare("afterMemberPromote")
AFTER_LEADER_MOVE = failpoints.declare("afterLeaderMove")
AFTER_POD_CREATE = failpoints.declare("afterPodCreate")
AFTER_POD_DELETE = failpoints.declare("afterPodDelete")
AFTER_POD_PATCH = failpoints.declare("afterPodPatch")
AFTER_CLAIM_CREATE = failpoints.declare("afterClaimCreate")
AFTER_CLAIM_DELETE = failpoints.declare("afterClaimDelete")
AFTER_CONFIG_WRITE = failpoints.declare("afterConfigWrite")
AFTER_SERVICE_WRITE = failpoints.declare("afterServiceWrite")
AFTER_BUDGET_WRITE = failpoints.declare("afterBudgetWrite")
AFTER_STATUS_WRITE = failpoints.declare("afterStatusWrite")
