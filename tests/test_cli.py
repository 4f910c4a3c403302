"""The `gridgym` command."""

import json

import pytest
from toy_feeder import TOY, write  # noqa: F401
from typer.testing import CliRunner

import gridgym
from gridgym.cli import app
from gridgym.feeder import model


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_list_and_version():
    assert run("list").stdout.split() == gridgym.env_ids()
    assert run("--version").stdout.strip() == gridgym.__version__


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], ["zero", "droop", "mpc", "oracle*", "Violations", "±", "95 %", "Privileged"]),
        (["SMIB-Fault-v0"], ["hold", "damping", "mpc", "In step", "Settling", "Final", "Effort"]),
        (
            ["-c", "zero", "--matrix", "--markdown"],
            ["| none | zero |", "| SolarLoad |", "| Both |"],
        ),
        (["-c", "zero", "--csv"], ["condition,controller,metric,mean"]),
    ],
)
def test_benchmark(words, expected):
    result = run("benchmark", "--episodes", 3, *words)
    assert result.exit_code == 0
    assert [text for text in expected if text not in result.stdout] == []


def test_benchmark_scores_a_users_policy_beside_the_baselines(tmp_path, monkeypatch):
    (tmp_path / "my_idle.py").write_text("def act(observations): return 0 * observations[:, :4]\n")
    monkeypatch.chdir(tmp_path)
    result = run(
        "benchmark", "-n", 2, "-c", "zero", "-p", "my_idle:act", "--set", "alpha=3", "--json"
    )
    zero, mine = json.loads(result.stdout)["results"]
    assert mine["controller"] == "my_idle:act"
    assert mine["arguments"]["alpha"] == 3
    assert mine["metrics"] == zero["metrics"]


def test_check(write):
    result = run("check", write(TOY + "Show voltages\n"))
    assert result.exit_code == 0
    findings = ["2 buses, 6 nodes", "pu at café", "none: the env will need", "native: it covers"]
    findings += ["over a randomised day", "steps/s native", "steps/s on OpenDSS", "Show"]
    findings += ["6,839.6 to 7,559.6 V to ground, at 1 bus", "1 of 1, with load from the nominal"]
    assert [text for text in findings if text not in result.stdout] == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["benchmark", "SMIB"], "Did you mean"),
        (["benchmark", "--set", "alpah=1"], "Did you mean 'alpha'?\n"),
        (["benchmark", "--set", "buses=[675"], "not valid JSON"),
        (["benchmark", "--json", "--csv"], "Choose one"),
        (["check", "absent.dss"], "absent.dss"),
    ],
)
def test_bad_input_gets_one_line(words, cause):
    result = run(*words)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_benchmark_loads_a_users_feeder_once_and_runs_each_of_its_days_once(write, monkeypatch):
    loads, read_script = [], model.read_script
    monkeypatch.setattr(model, "read_script", lambda path: loads.append(path) or read_script(path))
    roof = "New PVSystem.roof bus1=café kv=12.47\n"
    days = "New LoadShape.s npts=3 interval=24 mult=[1 2 3]\nEdit Load.shop yearly=s\n"
    result = run("benchmark", "VoltVar-v0", "--set", f"feeder={write(TOY + roof)}")
    assert len(loads) == 1
    assert "The only episode" in result.stdout
    assert "95 %" not in result.stdout
    assert "±" not in result.stdout

    report = gridgym.evaluate("zero", "VoltVar-v0", feeder=write(TOY + roof + days))
    assert sorted(report.episodes["day"]) == [0, 1, 2]
    assert "all 3 episodes" in repr(report)
    assert len(gridgym.evaluate("zero", "VoltVar-IEEE13-v0", voltage_noise_pu=0.01).episodes) == 100
