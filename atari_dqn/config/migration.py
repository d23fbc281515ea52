"""What earlier releases meant by their settings. No other file in `config` knows."""

from atari_dqn.config.files import plain_settings

# What a setting stands for that is missing from a saved run, because the run is older or has no use for it.
MISSING = plain_settings() | {"steps": 100_000, "sticky": 0.0, "frame_pool": 2}
# Runs that began under these presets go on. A new run takes the successor.
RETIRED = {
    **dict.fromkeys(("fast", "fast-v2"), "fast-v3"),
    **dict.fromkeys(("long", "long-v2"), "long-v3"),
    **dict.fromkeys(("cartpole", "cartpole-v2"), "cartpole-v3"),
    **{name: f"{name}-v2" for name in ("continuous", "merton", "pixels", "ram", "vector")},
}
