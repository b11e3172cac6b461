"""What a recipe draws, what it rewards, and how it explains itself."""

import tomllib
from statistics import fmean

import pytest

from sim_harness.physics.build import REPLACES, Build
from sim_harness.physics.terrain import Terrain
from sim_harness.physics.world import World
from sim_harness.training.episode import Episode
from sim_harness.training.recipe import SHIPPED, Recipe, load_recipe
from sim_harness.training.recipe_text import recipe_toml
from sim_harness.training.rewards import Scorer, Weights
from sim_harness.training.trials import draw_trial
from stochd.cli import stochctl
from stochd.config.policy_files import load_policy
from stochd.config.robot_files import load_robot
from stochd.control import Calibration, Config, Controller
from stochd.errors import InputError
from stochd.schema import validate


def quick(**tables):
    document = tomllib.loads((SHIPPED / "quick.toml").read_text())
    for name, table in tables.items():
        document[name] = document.get(name, {}) | table if isinstance(table, dict) else table
    return validate(Recipe, document, "test")


def trials(recipe, count=150):
    return [draw_trial(recipe, str(seed)) for seed in range(count)]


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.toml")))
def test_show_prints_a_recipe_that_reads_back_the_same(name, tmp_path, capsys):
    assert stochctl.main(["train", "--recipe", name, "--show"]) == 0
    (tmp_path / "mine.toml").write_text(capsys.readouterr().out)
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(name)


def test_show_explains_every_key():
    schema, text = Recipe.model_json_schema(), recipe_toml(load_recipe("senses"))
    for table in schema["$defs"].values():
        for key in set(table["properties"]) - {"kind", "segment"}:
            assert table["properties"][key]["description"][:40] in text


def test_every_figure_is_drawn_across_its_range_unless_the_recipe_gives_another():
    builds = [trial.scenario.robot for trial in trials(quick(spread={"whole_ranges": 1, "backlash_deg": [2, 3]}))]
    for key, described in REPLACES.items():
        drawn = [getattr(build, key) for build in builds]
        lowest, highest = (2, 3) if key == "backlash_deg" else load_robot().range_of(described)
        assert lowest <= min(drawn) < lowest + 0.1 * (highest - lowest)
        assert highest >= max(drawn) > highest - 0.1 * (highest - lowest)


def test_without_a_spread_the_robot_is_the_descriptions():
    assert {trial.scenario.robot.applied_to(trial.robot) for trial in trials(quick(), 5)} == {load_robot()}


def test_stairs_are_one_draw_repeated_and_the_engine_is_drawn():
    segments = [{"length_m": [0.28, 0.28], "step_m": [0.03, 0.06], "repeat": 6}, {}]
    task = {"name": "stairs", "duration_s": 9, "segment": segments}
    drawn = trials(quick(task=[task], episodes={"engines": ["mujoco", "bullet"]}), 10)
    steps_m = [[segment.step_m for segment in trial.scenario.terrain.segments] for trial in drawn]
    assert steps_m == [[each[0]] * 6 + [0] for each in steps_m]
    assert len({each[0] for each in steps_m}) == 10
    assert {(trial.engine, trial.scenario.duration_s) for trial in drawn} == {("mujoco", 9), ("bullet", 9)}


def rewards(weights, steps=80, act=lambda step: None):
    episode = Episode(draw_trial(quick(reward=weights), "1"), load_policy())
    return [episode.step(act(step)) for step in range(steps) if not episode.stopped]


def thrash(step):
    """Crouched, with the feet flung to and fro."""
    fling = 1 if step // 12 % 2 else -1
    return [-1] * 4 + [0] * 4 + [fling] * 4 + [0] * 4 + [1, 1 - fling, 1, 1 + fling]


def test_a_reward_is_its_terms_by_their_weights_and_never_below_a_falls():
    mixed = rewards({"alive": 2, "rocking": -0.1})
    assert mixed == pytest.approx([2 - 0.1 * rocking for rocking in rewards({"rocking": 1})])
    assert set(rewards({"alive": 1, "current": -10}, 3)) == {0}


def test_costs_alone_are_taken_from_the_usual_reward():
    assert quick(reward={"current": -0.01}).weights == {"tracking": 1, "current": -0.01}


def test_scraping_counts_a_belly_and_no_foot(engine):
    for standing in (True, False):
        with World(Terrain(), Build(), engine=engine, standing=standing) as world:
            world.advance(0.2)
            assert (Scorer(world, Controller(Config(), Calibration(), load_policy()), {}).scraping() == 0) == standing


@pytest.mark.parametrize("term", sorted(set(Weights.model_fields) - {"alive", "scraping"}))
def test_each_term_tells_a_good_gait_from_a_wild_one(term):
    good, wild = fmean(rewards({term: 1}, 120)), fmean(rewards({term: 1}, 120, thrash))
    assert wild > good if Weights.model_fields[term].description.startswith("A cost") else wild < good


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"policy": {"inputs": ["gyro"]}}, "policy.inputs: no input is called 'gyro'"),
        ({"policy": {"swing_gains": ["rates"]}}, "rate_x is not among the inputs"),
        ({"reward": {"traking": 1}}, "did you mean 'tracking'"),
        ({"search": {"bounds": {"dutty": [0.5, 0.7]}}}, "did you mean 'duty'"),
        ({"search": {"bounds": {"duty": [0.5, 0.99]}}}, "beyond what a policy may have"),
        ({"search": {"bounds": {"duty": [0.75, 0.8]}}}, "starts at 0.6, outside these bounds"),
        ({"task": [{"name": "both", "slope_deg": [5, 9], "segment": [{}]}]}, "use them or segments"),
    ],
)
def test_a_recipe_that_does_not_fit_together_is_refused_in_words(tables, cause):
    with pytest.raises(InputError, match=cause):
        quick(**tables)


def test_a_recipe_that_is_like_a_shipped_one_gives_only_what_differs(tmp_path):
    (tmp_path / "mine.toml").write_text('Like = "Quick"\n[Gait]\nDuty = 0.7\n[[task]]\nname = "only"')
    mine, base = load_recipe(tmp_path / "mine.toml"), load_recipe("quick")
    assert mine.gait == base.gait.model_copy(update={"duty": 0.7})
    assert (mine.search, [task.name for task in mine.task]) == (base.search, ["only"])


def test_it_cannot_be_like_one_that_is_not_shipped(tmp_path):
    (tmp_path / "mine.toml").write_text('like = "quik"')
    with pytest.raises(InputError, match="did you mean 'quick'"):
        load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize("heading_deg", [0, 90, 180])
def test_an_episode_can_begin_on_a_steep_slope_without_seeing_an_edge(heading_deg):
    task = {"name": "steep", "slope_deg": [27, 27], "start_m": [-5, -5], "heading_deg": [heading_deg] * 2}
    assert not Episode(draw_trial(quick(task=[task]), "1"), load_policy()).stopped
