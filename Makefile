# Extra pytest arguments go in ARGS: make tier1 ARGS="--stress-cpus 1"
# PYTHON names the interpreter for .venv: make setup PYTHON=python3.13
BIN := .venv/bin
WORKERS ?= 4
HARNESS_TESTS := $(BIN)/pytest tests/live --ignore tests/live/scenarios

.PHONY: setup tier1 tier2 tier3 tiers test lint unit live mutants bench against-release compare-check browser users-path cgroup-v2
# There is one CPU budget: two clusters at once would starve each other.
.NOTPARALLEL:
# Modules are compiled on first use, which is quicker than compiling all at install.
# Without the cache, each of the many processes that a test starts would pay 2 s for it.
unexport PYTHONDONTWRITEBYTECODE

.venv/installed: requirements.txt pyproject.toml
	sh scripts/make-venv.sh $(PYTHON)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-compile -r requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@

setup: .venv/installed
	$(BIN)/etcd-stress setup

tier1 tier2 tier3: setup
	$(BIN)/pytest -m "$@ and not nightly" -n $(WORKERS) $(ARGS)

tiers: setup
	$(BIN)/pytest -m "(tier1 or tier2 or tier3) and not nightly" -n $(WORKERS) $(ARGS)

# Building the images spends much of its time on downloads, so the other checks run beside it.
test: .venv/installed browser
	printf '%s\n' setup 'lint unit' | xargs -P 2 -L 1 $(MAKE) --no-print-directory
	$(MAKE) --no-print-directory live

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

unit: .venv/installed browser
	$(BIN)/pytest tests --ignore tests/live -n 2 -q

# All of tier 1, a sample of the rest, then the harness as users run it: all on real kind.
live: setup
	$(BIN)/pytest tiers tests/live/scenarios -n $(WORKERS) \
		-k "tier1 or calibration or leaver_leads or leader_evicted or every_remove or outlasts or news_is_lost \
		or certificates_are_rotated or only_after_its_snapshot"
	$(BIN)/etcd-stress sweep --operations create --faults error-500,crash-after
	$(BIN)/pytest -k scale_1_3_1 --stress-target examples/chart-target.yaml
	$(HARNESS_TESTS) -m "not nightly"

mutants: setup
	$(BIN)/python -m tests.mutants $(ARGS)

# Other machines than this one: see docs/machines.md.
USERS_RUN ?= make tiers ARGS='-k "tier1 or tier3" --stress-reports "{reports}/users-path"'

users-path: .venv/installed
	$(BIN)/python -m tests.machines.users_path $(ARGS) -- $(USERS_RUN)

cgroup-v2: .venv/installed
	$(BIN)/python -m tests.machines.cgroup_v2 $(ARGS)

qos: setup
	$(BIN)/etcd-stress qos $(ARGS)

explore: setup
	$(BIN)/etcd-stress explore $(ARGS)

sweep: setup
	$(BIN)/etcd-stress sweep $(ARGS)

# The nightly job, part by part: see docs/nightly.md.
NIGHTLY ?= reports/nightly
BASELINE ?= reports/baseline
SHARD ?= 1/1
# A part that takes longer is stopped, and counts as failed.
PART_MINUTES ?= 240
NIGHTLY_PARTS := $(addprefix nightly-,default slow clients drain mutants qos explore sweep harness users-path)
NIGHT = $(BIN)/python -m stress.nightly --night "$(NIGHTLY)" --baseline "$(BASELINE)" \
	--parts "$(NIGHTLY_PARTS:nightly-%=%)" --shard $(SHARD) --part-minutes "$(PART_MINUTES)"
PART = $(NIGHT) part $(@:nightly-%=%)
MULTI_NODE := examples/kind-multi-node.yaml
.PHONY: qos explore sweep nightly $(NIGHTLY_PARTS) nightly-clear nightly-compare nightly-keep

# A part that fails stops no other. The last line gives the night's exit code.
nightly: .venv/installed
	$(NIGHT) begin $(ARGS) $(MUTANTS_ARGS) $(QOS_ARGS) $(EXPLORE_ARGS) $(SWEEP_ARGS)
	for part in $$($(NIGHT) due); do $(MAKE) nightly-$$part || :; done
	$(NIGHT) compare; status=$$?; $(NIGHT) keep && $(NIGHT) end && exit $$status

nightly-default nightly-slow: nightly-%: setup
	$(PART) $(BIN)/pytest -m "tier1 or tier2 or tier3 or nightly" -n $(WORKERS) --stress-profile $* \
		--stress-upgrade-from git:e0a71ec --stress-shard $(SHARD) --stress-reports "$(NIGHTLY)/$*" $(ARGS)

nightly-clients: setup
	$(PART) $(BIN)/pytest -k "tier1 or churn" -n $(WORKERS) --stress-tls --stress-workload kubernetes \
		--stress-reports "$(NIGHTLY)/clients" $(ARGS)

nightly-drain: setup
	$(PART) $(BIN)/pytest -k "drain or node_stops" --stress-kind-config $(MULTI_NODE) \
		--stress-reports "$(NIGHTLY)/drain" $(ARGS)

nightly-mutants: setup
	$(PART) $(BIN)/python -m tests.mutants --reports "$(NIGHTLY)" $(MUTANTS_ARGS)

nightly-qos: setup
	$(PART) $(BIN)/etcd-stress qos --reports "$(NIGHTLY)/qos" $(QOS_ARGS)

nightly-explore: setup
	$(PART) $(BIN)/etcd-stress explore --minutes 5 --allow-inconclusive \
		--reports "$(NIGHTLY)/explore" $(EXPLORE_ARGS)

nightly-sweep: setup
	$(PART) $(BIN)/etcd-stress sweep --minutes 60 --reports "$(NIGHTLY)/sweep" $(SWEEP_ARGS)

nightly-harness: setup
	$(PART) $(HARNESS_TESTS) -m nightly

nightly-users-path: .venv/installed
	$(PART) $(BIN)/python -m tests.machines.users_path --reports "$(NIGHTLY)" -- $(USERS_RUN)

nightly-clear nightly-compare nightly-keep: nightly-%: .venv/installed
	$(NIGHT) $*

bench: setup
	$(BIN)/python bench/failpoint_cost.py
	$(BIN)/python bench/check_speed.py
	$(BIN)/python bench/report_speed.py
	$(BIN)/pytest bench -k "not thousand"
	$(BIN)/pytest bench -k thousand --stress-workload kubernetes --stress-rate 1000
	$(BIN)/python bench/rebuild_speed.py

against-release: setup
	$(BIN)/python bench/against_release.py $(ARGS)

compare-check: setup
	$(BIN)/python bench/compare_check.py $(ARGS)

# The report's tests draw it in Chromium.
browser:
	@command -v chromium chromium-browser google-chrome >/dev/null || [ "$$(id -u)" != 0 ] \
		|| { apt-get update -qq && apt-get install -qq --no-install-recommends chromium >/dev/null; }
