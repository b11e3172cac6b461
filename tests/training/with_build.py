"""A pytest plugin, for `-p`: it loads the compiled build before any test imports the source."""

from stochd import compiled

compiled.use_build()
assert compiled.in_use(), compiled.advice()

# These replace a method or a constant, which compiled code does not allow.
FROM_SOURCE_ONLY = {
    "no_trial",
    "test_a_changed_gain_fails_the_replay_and_is_named",
    "test_an_odometry_that_reads_zero_does_not_take_the_robot_past_the_top_speed",
    "test_replay_goes_on_after_a_crash_replaced_the_controller",
    "test_the_tap_objects_to_a_leap_and_to_a_target_out_of_range",
    "test_the_wall_clock_loop_drops_missed_ticks_and_shows_the_slow_stage",
}


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if FROM_SOURCE_ONLY.isdisjoint({item.originalname, *item.fixturenames})]
