import copy
import dataclasses
import logging
import os
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from support import reference
from toy_feeder import BASES, SOURCE, TOY

import gridgym
from gridgym.feeder.layout import lay_out
from gridgym.feeder.model import Request, load_feeder
from gridgym.rendering import window
from gridgym.rendering.style import ALARM
from gridgym.rendering.tape import Tape
from gridgym.rendering.viewer import FRAME_SHAPE
from gridgym.tasks.volt_var.diagram import ABSORBING, INJECTING, Diagram

VOLT_VAR, FAULT = "gridgym/VoltVar-IEEE13-Both-v0", "gridgym/WSCC9-Fault-v0"
each_family = pytest.mark.parametrize("env_id", [VOLT_VAR, FAULT])


def running(env_id, steps=8, seed=1, action=0.5, options=None, **arguments):
    env = gym.make(env_id, render_mode="rgb_array", disable_env_checker=True, **arguments)
    env.reset(seed=seed, options=options)
    for _ in range(steps):
        env.step(np.full(env.action_space.shape, action))
    return env


def pixels(frame, color):
    return (frame == np.rint(255 * np.array(to_rgb(color)))).all(axis=-1).sum()


def on_feeder(tmp_path, text, bus, **inverter):
    path = tmp_path / "master.dss"
    path.write_text(text, encoding="utf-8")
    return running("gridgym/VoltVar-v0", feeder=path, inverters=[{"bus": bus, "kw": 9, **inverter}])


@each_family
def test_a_frame_depends_only_on_the_episode_so_far(env_id):
    watched = running(env_id, steps=0)
    frames = [watched.render()]
    for _ in range(8):
        watched.step(np.full(watched.action_space.shape, 0.5))
        frames.append(watched.render())
    assert (frames[0].shape, frames[0].dtype) == (FRAME_SHAPE, np.uint8)
    assert not np.array_equal(frames[0], frames[-1])
    assert np.array_equal(frames[-1], running(env_id).render())
    watched.reset(seed=1)
    assert np.array_equal(watched.render(), frames[0])


@each_family
def test_copies_of_a_rendered_env_go_on_alike(env_id):
    env = running(env_id)
    env.render()
    frames = []
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env):
        twin.step(np.zeros(env.action_space.shape))
        frames.append(twin.render())
    assert all(np.array_equal(frame, frames[0]) for frame in frames)


@pytest.mark.parametrize(
    ("env_id", "mode", "reset_steps"),
    [(VOLT_VAR, "NextStep", 1), (FAULT, "NextStep", 1), (FAULT, "SameStep", 0)],
)
def test_a_row_looks_like_its_single_env_after_an_autoreset(env_id, mode, reset_steps):
    envs = gym.make_vec(
        env_id, 2, render_mode="rgb_array", autoreset_mode=mode, max_episode_steps=7
    )
    envs.reset(seed=0)
    for _ in range(7 + reset_steps + 6):
        envs.step(np.full(envs.action_space.shape, 0.5))
    env = running(env_id, steps=0, seed=1)
    env.reset()
    for _ in range(6):
        env.step(np.full(env.action_space.shape, 0.5))
    frames = envs.render()
    assert isinstance(frames, tuple)
    assert [np.array_equal(frame, env.render()) for frame in frames] == [False, True]


def test_the_parallel_env_renders_the_same_frame():
    agents = gridgym.parallel_env(VOLT_VAR, render_mode="rgb_array")
    agents.reset(seed=1)
    assert np.array_equal(agents.render(), running(VOLT_VAR, steps=0).render())


def test_render_needs_a_mode_and_an_episode():
    env = gym.make(VOLT_VAR).unwrapped
    with pytest.warns(UserWarning, match="no render_mode"):
        assert env.render() is None
    env = running(VOLT_VAR).unwrapped
    env.close()
    env.close()
    with pytest.raises(ResetNeeded, match="between reset"):
        env.render()


def test_matplotlib_loads_at_the_first_frame_and_pyplot_never():
    script = f"""
import sys, gymnasium as gym
env = gym.make("gridgym:{FAULT}", render_mode="rgb_array", disable_env_checker=True)
env.reset()
assert "matplotlib" not in sys.modules
env.render()
assert "matplotlib.pyplot" not in sys.modules
"""
    environment = {**os.environ, "MPLBACKEND": "TkAgg"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


@pytest.fixture
def pyplot():
    window.plt.switch_backend("agg")
    yield window.plt
    window.plt.close("all")


def test_human_mode_without_a_display_says_so_once(pyplot, caplog):
    env = gym.make(VOLT_VAR, render_mode="human")
    with caplog.at_level(logging.WARNING, "gridgym"):
        env.reset(seed=0)
        env.step(env.action_space.sample())
        assert env.render() is None
    env.close()
    assert caplog.text.count("No window can open") == 1
    assert not pyplot.get_fignums()


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_human_mode_shows_each_step_until_its_window_is_closed(pyplot, monkeypatch):
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "tk")
    env = gym.make(VOLT_VAR, render_mode="human").unwrapped
    env.reset(seed=1)
    env.step(np.full(4, 0.5))
    shown = pyplot.gcf().axes[0].images[0].get_array()
    assert np.array_equal(shown, running(VOLT_VAR, steps=1).render())
    pyplot.close("all")
    env.step(np.zeros(4))
    assert not pyplot.get_fignums()


def test_the_bars_tell_injecting_from_absorbing():
    injecting, absorbing = (running(VOLT_VAR, action=a).render() for a in (0.5, -0.5))
    assert pixels(injecting, INJECTING) > 10 * pixels(injecting, ABSORBING)
    assert pixels(absorbing, ABSORBING) > 10 * pixels(absorbing, INJECTING)


def test_a_bus_takes_the_colour_of_its_worst_phase():
    model = running(VOLT_VAR, steps=0).unwrapped.nominal_model
    diagram, nodes = Diagram(Figure().add_subplot(), model), model.feeder.nodes
    v_pu = np.ones(len(nodes.names))
    v_pu[list(model.feeder.services.phases("675").values())] = 1.04, 0.94, 1.02  # whose mean is 1
    v_pu[0] = 0  # ground
    diagram.update(v_pu, np.zeros(4))
    expected = diagram.scale.to_rgba([0.94 if bus == "675" else 1.0 for bus in model.feeder.buses])
    assert np.array_equal(diagram.moving[1].get_facecolor(), expected)


def test_a_failed_power_flow_is_drawn_dead():
    env = running(VOLT_VAR, steps=1, options={"load_scale": 60})
    assert env.unwrapped.runner.ended
    red, _, blue = env.render()[60:590, :660].astype(int).transpose(2, 0, 1)
    assert abs(red - blue).max() < 30
    assert pixels(env.render()[:60], ALARM)


def test_loss_of_synchronism_is_announced():
    env = running(FAULT, steps=0, options={"fault_cycles": 40, "fault_bus": 7})
    assert not pixels(env.render()[:50], ALARM)
    while not env.step(np.full(3, 0.5))[2]:
        pass
    assert pixels(env.render()[:50], ALARM)


def test_a_long_episode_is_thinned_but_keeps_its_newest_sample():
    env = gym.make("gridgym/SMIB-Fault-v0", dt_s=1e-3, fault_onset_s=0.0, history=3).unwrapped
    tape, seen = Tape(env.task, 1, 2), [env.reset(seed=0)[0]]
    tape.record()
    for _ in range(12):
        seen.append(env.step([0.5])[0])
        tape.record()
    past = tape.play(0)
    assert past.steps.tolist() == [0, 5, 10, 12]
    assert np.array_equal(past.observations, np.array(seen)[past.steps, -2:])


def test_names_are_not_read_as_mathtext(tmp_path):
    env = on_feeder(tmp_path, TOY.replace("café", "a$^$b"), "a$^$b", name=r"$\oops$")
    assert env.render().shape == FRAME_SHAPE


def test_a_feeder_of_one_bus(tmp_path):
    text = SOURCE + "New Load.shop bus1=head kv=12.47 kw=900\n" + BASES
    assert pixels(on_feeder(tmp_path, text, "head").render(), INJECTING) > 1000


def test_a_schematic_has_no_crossings():
    layout = lay_out(dataclasses.replace(load_feeder(Request("ieee123")), coordinates={}))
    assert not layout.is_map
    assert len(set(layout.points)) == len(layout.buses)
    for start, corner, _ in layout.paths:
        low, high = sorted([start.imag, corner.imag])
        passed = (low < layout.points.imag) & (layout.points.imag < high)
        assert not (passed & (layout.points.real == start.real)).any()


def test_missing_and_stray_coordinates_are_filled_in_nearby():
    feeder = load_feeder(Request("ieee123"))
    given = {bus: (x + 1e6, y + 1e6) for bus, (x, y) in list(feeder.coordinates.items())[::2]}
    layout = lay_out(dataclasses.replace(feeder, coordinates={**given, "67": (0.0, 0.0)}))
    placed = dict(zip(layout.buses, layout.points, strict=True))
    known = np.array([complex(*point) for point in given.values()])
    assert all(placed[bus] == complex(*point) for bus, point in given.items() if bus != "67")
    assert abs(layout.points - known.mean()).max() < 1.5 * abs(known - known.mean()).max()


def test_a_utility_feeder_with_some_coordinates():
    feeder = load_feeder(Request(reference("feeders/epri_ckt5/Master_ckt5.dss")))
    layout = lay_out(feeder)
    assert layout.is_map
    assert len(feeder.coordinates) < len(set(layout.points[np.isfinite(layout.points)]))
    assert set(feeder.buses) <= set(layout.buses)


def test_hundreds_of_inverters():
    inverters = [{"bus": "675", "kw": 2, "name": f"roof{index}"} for index in range(300)]
    env = running(VOLT_VAR, steps=1, inverters=inverters, backend="opendss")
    assert pixels(env.render(), INJECTING) > 10_000


def test_record_video(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gym.make(VOLT_VAR, render_mode="rgb_array", max_episode_steps=4)
    env = gym.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    env.reset(seed=0)
    for _ in range(4):
        env.step(env.action_space.sample())
    env.close()
    (video,) = tmp_path.glob("videos/*.mp4")
    with moviepy.VideoFileClip(video) as clip:
        assert (tuple(clip.size), clip.n_frames) == (FRAME_SHAPE[1::-1], 5)


def test_stable_baselines3_makes_and_draws_the_envs():
    env_util = pytest.importorskip("stable_baselines3.common.env_util")
    dummy = env_util.make_vec_env(VOLT_VAR, n_envs=2, seed=3)
    native = gridgym.sb3_vec_env(VOLT_VAR, 2, seed=3, render_mode="rgb_array")
    for vec in (dummy, native):
        vec.reset()
        vec.step(np.full((2, 4), 0.5, np.float32))
    assert np.array_equal(dummy.get_images(), native.get_images())
    assert np.array_equal(dummy.render(), native.render())
