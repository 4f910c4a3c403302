"""PettingZoo, Minari, one's own feeder, and saved policies."""

import json
import shlex
from pathlib import Path

import decentralised
import numpy as np
import policy
import pytest
import script
from typer.testing import CliRunner

import gridgym
from gridgym.cli import app


def test_decentralised_inverters_learn_from_their_own_readings_alone(command):
    results = command("decentralised.py --iterations 25 --test-days 32")
    idle = script.score("zero", decentralised.ENV_ID, 32)
    assert results["violations"] < idle["violations"] / 2

    (layer,) = policy.Policy.load(Path("runs/decentralised")).layers
    names = np.array(gridgym.parallel_env(decentralised.ENV_ID).observation_names)
    used = names[layer.weight[:, 0] != 0]
    assert len(used) == 3
    assert sum("675" in name for name in used) == 2


def test_an_own_feeder_prints_the_command_that_scores_its_policy(command):
    results = command("own_feeder.py --iterations 25 --test-days 8")
    assert results["violations"]["learnt"] < results["violations"]["zero"]

    words = [*shlex.split(results["benchmark"])[1:], "-n", "8", "-c", "zero", "--json"]
    _, scored = json.loads(CliRunner().invoke(app, words).stdout)["results"]
    assert scored["metrics"]["violations"]["mean"] == results["violations"]["learnt"]


def test_a_minari_dataset_replays_in_the_env_that_it_recovers(command, monkeypatch, tmp_path):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "unused"))
    results = command("offline_dataset.py --days 3 --test-days 4 --seed 7 --out mine")
    assert (results["episodes"], results["steps"]) == (3, 3 * 96)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]

    dataset = minari.load_dataset("gridgym/volt-var-ieee13-both/mpc-v0")
    env, episode = dataset.recover_environment(), dataset[2]
    np.testing.assert_array_equal(env.reset(seed=9)[0], episode.observations[0])
    assert [env.step(action)[1] for action in episode.actions] == episode.rewards.tolist()
    assert episode.truncations[-1]
    assert not episode.terminations.any()
    assert "already holds" in command("offline_dataset.py --out mine", status=2)


def test_saving_never_overwrites_the_module():
    with pytest.raises(ValueError, match="would overwrite"):
        policy.Policy([]).save(Path(policy.__file__).parent)


def test_a_graph_policy_trained_on_one_feeder_beats_the_droop_on_another(command):
    results = command("graph_policy.py --iterations 40 --test-days 32")
    assert results["train_violations"] < results["train_droop_violations"]
    assert results["test_violations"] < results["test_droop_violations"]


def test_zones_learn_as_a_team(command):
    env_id = "gridgym/VoltVar-IEEE13-Both-v0"
    results = command(f"zones.py --env {env_id} --zones 2 --iterations 40 --test-days 32")
    assert results["violations"] < results["droop_violations"]
