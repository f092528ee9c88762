from collections import Counter

from stress.observer.volumes import SPARES, missing_spares, volume


def full_pool():
    return [volume("name", "/path", modes) for modes in missing_spares([])]


def test_a_new_cluster_gets_every_spare_and_a_full_pool_none():
    assert Counter(missing_spares([])) == SPARES
    assert missing_spares(full_pool()) == []


def test_a_volume_that_a_claim_took_is_made_again_with_its_modes():
    pool = full_pool()
    pool[-1]["spec"]["claimRef"] = {"name": "data"}
    assert missing_spares(pool) == [("ReadWriteOncePod",)]
