from hypothesis import HealthCheck, settings

# `pytest --hypothesis-profile=long` searches afresh, and for far longer.
settings.register_profile(
    "quick", max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=10_000, derandomize=False)
settings.register_profile("brief", settings.get_profile("quick"), max_examples=30)
settings.load_profile("quick")
